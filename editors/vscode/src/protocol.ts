// Written by `npm run generate` from docs/protocol.schema.json.

export interface Methods {
  toServer: {
    "agent/session/new": {
      params: Empty;
      result: Snapshot;
    };
    "agent/session/load": {
      params: SessionParams;
      result: Snapshot;
    };
    "agent/session/list": {
      params: Empty;
      result: SessionList;
    };
    "agent/prompt": {
      params: PromptParams;
      result: PromptResult;
    };
    "agent/withdraw": {
      params: WithdrawParams;
      result: Withdrawn;
    };
    "agent/cancel": {
      params: CancelParams;
      result: Empty;
    };
    "agent/rewrite": {
      params: RewriteParams;
      result: PromptResult;
    };
    "agent/review": {
      params: ReviewParams;
      result: ReviewResult;
    };
    "agent/takeBack": {
      params: TakeBackParams;
      result: PromptResult;
    };
    "agent/warmUp": {
      params: WarmUpParams;
      result: Empty;
    };
    "agent/useModel": {
      params: UseModelParams;
      result: Status;
    };
    "agent/findFiles": {
      params: FindFilesParams;
      result: FoundFiles;
    };
    "agent/commands": {
      params: Empty;
      result: CommandList;
    };
    "agent/complete": {
      params: CompleteParams;
      result: CompleteResult;
    };
  };
  toClient: {
    "agent/event": {
      params: EventParams;
    };
    "agent/approve": {
      params: ApproveParams;
      result: ApproveResult;
    };
    "agent/ask": {
      params: AskParams;
      result: AskResult;
    };
    "agent/save": {
      params: UrisParams;
      result: SaveResult;
    };
    "agent/diagnostics": {
      params: DiagnosticsParams;
      result: DiagnosticsResult;
    };
    "agent/code": {
      params: CodeParams;
      result: CodeResult;
    };
    "agent/filesChanged": {
      params: FilesChangedParams;
    };
  };
}
export interface Empty {}
/**
 * A snapshot holds all that a client needs to draw a conversation.
 */
export interface Snapshot {
  sessionId: string;
  events: Entry[];
  status: Status;
  runningTurnId?: string;
  pendingApprovals?: ApproveParams[];
  pendingAsks?: AskParams[];
}
/**
 * An entry is an event with its place in the conversation.
 */
export interface Entry {
  seq: number;
  turnId?: string;
  event:
    | TurnStarted
    | Steered
    | UserMessage
    | SideUsage
    | TextDelta
    | ReasoningDelta
    | CodeBlocks
    | ReplyEnded
    | ToolStarted
    | ToolOutput
    | ChangeJournaled
    | ChangesObserved
    | ToolResult
    | ToolCancelled
    | ApprovalResolved
    | AskResolved
    | PhaseChanged
    | RunEnded
    | Compacted
    | Rewound
    | FilesRestored
    | Redone
    | ConversationChanged
    | Status
    | Notice
    | TurnEnded;
}
export interface TurnStarted {
  type: "turn_started";
  /**
   * What the user typed.
   */
  text: string;
  /**
   * The slash command, if it is one.
   */
  command?: string;
  /**
   * A label for each attachment.
   */
  attachments?: string[];
}
/**
 * A message that was waiting has joined the running turn. Show it as a prompt.
 */
export interface Steered {
  type: "steered";
  text: string;
  /**
   * A label for each attachment.
   */
  attachments?: string[];
}
/**
 * This message is for the model. Screens show `turn_started` instead.
 */
export interface UserMessage {
  type: "user_message";
  text: string;
  /**
   * What follows the text, such as attachments.
   */
  parts?: (
    | TextPart
    | InstructionsPart
    | ImagePart
    | AttachmentsPart
    | StepsPart
    | FilePart
    | SelectionPart
    | OutputPart
    | CursorPart
    | ProblemsPart
  )[];
  /**
   * The parts in one text, as the model reads them.
   */
  context?: string;
  focus?: Focus[];
  /**
   * A digest of each file that it shows, by path.
   */
  seen?: {
    [k: string]: string;
  };
  /**
   * How much of those files it shows.
   */
  shownLines?: {
    [k: string]: ShownLines;
  };
  /**
   * The `seq` of the message that this one asks again.
   */
  repeats?: number;
  /**
   * A workflow has written it, and not the user.
   */
  automatic?: boolean;
  /**
   * It adds to the question that the turn is working on.
   */
  steers?: boolean;
  /**
   * In ISO 8601 form.
   */
  sentAt?: string;
}
/**
 * agent-ls adds these words, which may be a workflow's instructions.
 */
export interface TextPart {
  type: "text";
  text: string;
}
/**
 * These hold in a subfolder, where a file has just been touched.
 */
export interface InstructionsPart {
  type: "instructions";
  path: string;
  text: string;
}
export interface ImagePart {
  type: "image";
  name: string;
  mediaType: string;
  /**
   * In base64.
   */
  data: string;
}
/**
 * This attachment is only text: a named one, the list of a folder's files, or all that a transcript kept.
 */
export interface AttachmentsPart {
  type: "attachments";
  text: string;
}
/**
 * The user has agreed to these steps of a plan.
 */
export interface StepsPart {
  type: "steps";
  text: string;
}
export interface FilePart {
  type: "file";
  path: string;
  /**
   * The start of the file, with line numbers.
   */
  text: string;
}
export interface SelectionPart {
  type: "selection";
  path: string;
  startLine: number;
  endLine: number;
  text: string;
}
export interface OutputPart {
  type: "output";
  command: string;
  text: string;
}
export interface CursorPart {
  type: "cursor";
  path: string;
  line: number;
}
/**
 * These were in the selection or the active file when the message was sent.
 */
export interface ProblemsPart {
  type: "problems";
  path: string;
  /**
   * Each is a line of the form `path:line: message`.
   */
  problems: string[];
}
/**
 * The user has pointed at this place.
 */
export interface Focus {
  path: string;
  startLine?: number;
  endLine?: number;
  /**
   * False for the file that merely was active.
   */
  attached?: boolean;
}
/**
 * The model has these lines of a file in full: read, written, or carried over from an earlier text.
 */
export interface ShownLines {
  runs: LineRun[];
  oldPath?: string;
  /**
   * Names the earlier text, in which the runs have their origins.
   */
  oldDigest?: string;
}
/**
 * Lines count from 0, and the end is not included. With an origin, they count as shown only if that was.
 */
export interface LineRun {
  start: number;
  end: number;
  oldStart?: number;
  oldEnd?: number;
}
/**
 * A request that is not in the history, such as a subagent's, has used this much.
 */
export interface SideUsage {
  type: "side_usage";
  usage: Usage;
}
export interface Usage {
  inputTokens: number;
  outputTokens: number;
  cachedTokens?: number;
  cacheWriteTokens?: number;
  /**
   * In US dollars. Left out if no price is known.
   */
  cost?: number;
}
export interface TextDelta {
  type: "text_delta";
  text: string;
}
export interface ReasoningDelta {
  type: "reasoning_delta";
  text: string;
}
/**
 * These are the fenced blocks of the reply whose text has just ended. A reply with none has no such event.
 */
export interface CodeBlocks {
  type: "code_blocks";
  blocks: CodeBlock[];
}
export interface CodeBlock {
  /**
   * In lower case; empty for a bare fence.
   */
  language: string;
  /**
   * With LF line ends and none at the end; a shell block also without its prompts and output.
   */
  code: string;
  /**
   * The line of the reply's text that holds the opening fence, counted from 0.
   */
  line: number;
  /**
   * The first line after the block.
   */
  endLine: number;
  /**
   * The fence was never closed.
   */
  cutOff?: boolean;
  /**
   * The program and arguments that run it, if it is runnable.
   */
  argv?: string[];
  /**
   * False if it must run with no input, and its output be captured.
   */
  interactive?: boolean;
  /**
   * Why it is not runnable.
   */
  whyNot?: string;
}
/**
 * Closes one reply of the model, and lists the calls that it made.
 */
export interface ReplyEnded {
  type: "reply_ended";
  calls?: ToolCall[];
  usage?: Usage;
  replay?: Replay;
  /**
   * The size of the history, as the model counted it.
   */
  contextTokens?: number;
}
export interface ToolCall {
  id: string;
  name: string;
  arguments: {
    [k: string]: unknown;
  };
  /**
   * Why the call cannot run, if its arguments were unusable.
   */
  problem?: string;
}
/**
 * The model that wrote this signed or encrypted reasoning wants it back unchanged.
 */
export interface Replay {
  origin: string;
  items: {
    [k: string]: unknown;
  }[];
}
/**
 * A call is running. A question about a further step may still follow.
 */
export interface ToolStarted {
  type: "tool_started";
  callId: string;
  tool: string;
  /**
   * What sort of thing the tool does.
   */
  kind?: "read" | "search" | "edit" | "move" | "delete" | "execute" | "fetch" | "think" | "other";
  /**
   * The one file that the call is about, as the model named it.
   */
  path?: string;
  arguments: {
    [k: string]: unknown;
  };
  summary: string;
  timeout?: number;
  /**
   * The standing answers that spared a question.
   */
  grantedBy?: string[];
}
/**
 * A command has printed this. It is not stored.
 */
export interface ToolOutput {
  type: "tool_output";
  callId: string;
  text: string;
}
/**
 * A file is about to change. This matters only if the process dies before the call's result.
 */
export interface ChangeJournaled {
  type: "change_journaled";
  callId: string;
  file: FileRecord;
}
export interface FileRecord {
  path: string;
  newPath?: string;
  before?: Copy;
  after?: Copy;
  /**
   * The outermost folder that had to be made.
   */
  newFolder?: string;
  newFolderMode?: number;
  /**
   * The earlier mode of each folder that the call emptied or changed.
   */
  oldFolders?: {
    [k: string]: number;
  };
  /**
   * A new file that may be the only copy of something. No undo removes it.
   */
  stays?: boolean;
  /**
   * git ignores the file, so it is left out of diffs.
   */
  ignored?: boolean;
  /**
   * The editor was asked for the change, and has not shown it.
   */
  unconfirmed?: boolean;
}
/**
 * Names a stored copy of a file.
 */
export interface Copy {
  digest: string;
  mode?: number;
  isLink?: boolean;
  fromBuffer?: boolean;
}
/**
 * The workspace differs from the checkpoint that was taken before a call, such as a command.
 */
export interface ChangesObserved {
  type: "changes_observed";
  /**
   * Left out after a crash, and for the work of background jobs.
   */
  callId?: string;
  /**
   * One with neither `before` nor `after` stands for a folder.
   */
  files: FileRecord[];
  /**
   * Only jobs were running, so the user may have made them.
   */
  duringJobs?: boolean;
}
export interface ToolResult {
  type: "tool_result";
  callId: string;
  tool: string;
  /**
   * What sort of thing the tool does.
   */
  kind?: "read" | "search" | "edit" | "move" | "delete" | "execute" | "fetch" | "think" | "other";
  /**
   * What the model is told.
   */
  content: string;
  /**
   * The result in one line, for a screen.
   */
  headline?: string;
  isError?: boolean;
  /**
   * The tool is unknown or the arguments are wrong, so nothing ran.
   */
  malformed?: boolean;
  durationMs?: number;
  changes?: FileDiff[];
  /**
   * The errors that the change has brought, a line each.
   */
  newErrors?: string[];
  images?: ImagePart[];
  /**
   * The model gets these after the content.
   */
  instructions?: InstructionsPart[];
  records?: FileRecord[];
  /**
   * A digest of each file that it shows, by path.
   */
  seen?: {
    [k: string]: string;
  };
  /**
   * How much of those files it shows.
   */
  shownLines?: {
    [k: string]: ShownLines;
  };
}
export interface FileDiff {
  uri: string;
  /**
   * The name that the user and the model know the file by.
   */
  path: string;
  kind: "edit" | "create" | "delete" | "rename";
  newUri?: string;
  newPath?: string;
  /**
   * A unified diff; empty for a rename or a binary file.
   */
  diff: string;
}
/**
 * A call has ended without a result.
 */
export interface ToolCancelled {
  type: "tool_cancelled";
  callId: string;
  tool: string;
  /**
   * What sort of thing the tool does.
   */
  kind?: "read" | "search" | "edit" | "move" | "delete" | "execute" | "fetch" | "think" | "other";
  summary: string;
  source: "denied" | "interrupted" | "not_run";
  /**
   * What the model is told.
   */
  reason: string;
  /**
   * The reason for a screen, if `source` does not say it all.
   */
  headline?: string;
  note?: string;
  partialOutput?: string;
}
export interface ApprovalResolved {
  type: "approval_resolved";
  approvalId: string;
  callId: string;
  decision: "allow" | "deny" | "cancel";
  scope?: "call" | "session" | "project";
  hunks?: string[];
  /**
   * What was asked about.
   */
  summary?: string;
  durationMs?: number;
}
export interface AskResolved {
  type: "ask_resolved";
  askId: string;
  /**
   * What it was about, if it was asked while planning.
   */
  topic?: "plan" | "clarification" | "goal";
  /**
   * What was asked.
   */
  markdown?: string;
  answer?: string;
}
/**
 * A plan, or its run, has entered a phase.
 */
export interface PhaseChanged {
  type: "phase_changed";
  phase: "intake" | "execution" | "blocked" | "waiting_for_permission" | "completion";
  /**
   * The same in plain words, for a screen.
   */
  text: string;
  /**
   * Since the turn began.
   */
  elapsedMs?: number;
}
/**
 * A plan or a brief has run.
 */
export interface RunEnded {
  type: "run_ended";
  project: string;
  outcome: "completed" | "blocked" | "stopped" | "failed";
  /**
   * The model's replies. Left out if another program did the work.
   */
  steps?: number;
  /**
   * What was run, in the stored form of a brief.
   */
  brief: string;
}
/**
 * The model's history becomes the summary, if there is one, and then the kept messages.
 */
export interface Compacted {
  type: "compacted";
  summary?: string;
  /**
   * The last `seq` of each question or reply that stays.
   */
  keep?: number[];
  /**
   * Kept results are cut to this many characters.
   */
  resultLimit?: number;
  usage?: Usage;
}
/**
 * All messages and calls from `toSeq` up to this event are taken back.
 */
export interface Rewound {
  type: "rewound";
  toSeq: number;
  /**
   * Only `undo` takes the file changes back too.
   */
  reason: "undo" | "retry";
}
/**
 * The changes to these files or folders from `fromSeq` on are taken back. The messages stay.
 */
export interface FilesRestored {
  type: "files_restored";
  paths: string[];
  fromSeq: number;
}
/**
 * An undo no longer counts. `conversation_changed` follows, and snapshots leave that undo's event out.
 */
export interface Redone {
  type: "redone";
  /**
   * The `seq` of its `rewound` or `files_restored`.
   */
  undoSeq: number;
  /**
   * False if that undo took back only some files.
   */
  isOfATurn: boolean;
}
/**
 * The session holds another conversation, or a turn again. Load it, and draw the snapshot. It is not stored.
 */
export interface ConversationChanged {
  type: "conversation_changed";
  conversationId: string;
}
/**
 * This is the whole status line. It is not stored.
 */
export interface Status {
  type: "status";
  conversationId: string;
  workspace: string;
  mode: "manual" | "edits" | "auto";
  /**
   * While a plan runs in manual mode: the mode that follows it.
   */
  chosenMode?: "manual" | "edits" | "auto";
  model?: string;
  /**
   * `in-process`, or the host that receives the code.
   */
  location?: string;
  /**
   * After `/model`: what gives that model in `agent/useModel`.
   */
  switchedModel?: string;
  toolCount: number;
  contextTokens: number;
  contextEstimated: boolean;
  contextWindow?: number;
  /**
   * What the user is waiting for, such as a download.
   */
  activity?: string;
  /**
   * The wait may be long enough to deserve a line in a log.
   */
  activityIsLong?: boolean;
  /**
   * How far that activity is, from 0 to 1.
   */
  progress?: number;
  /**
   * How fast a local model is writing, while it is.
   */
  tokensPerSecond?: number;
  /**
   * The messages that wait, the oldest first.
   */
  waiting?: WaitingMessage[];
  usage?: Usage;
}
export interface WaitingMessage {
  id: string;
  /**
   * Its start, on one line.
   */
  text: string;
  delivery: "steer" | "queue";
}
/**
 * A notice is plain text from agent-ls itself, such as a warning or the answer to a command.
 */
export interface Notice {
  type: "notice";
  /**
   * `answer` is what a slash command shows. `retry` says that a request is sent again, `compaction` that the model's history is shorter now, and `recovery` that a crash or a storage fault was dealt with.
   */
  kind?: "remark" | "answer" | "retry" | "compaction" | "recovery";
  level?: "info" | "warning" | "error";
  text: string;
  syntax?: "diff";
  /**
   * What it reports about the model, if that is its reason.
   */
  detector?: "drift" | "blocker" | "repeat" | "unbacked_claim";
}
export interface TurnEnded {
  type: "turn_ended";
  stopReason: "end_turn" | "cancelled" | "max_tokens" | "max_turn_requests" | "refusal" | "error";
  error?: string;
  durationMs?: number;
  changes?: TurnChanges;
  usage?: Usage;
}
/**
 * A turn has changed these files, with its own tools or with commands. A command's ignored files are left out.
 */
export interface TurnChanges {
  /**
   * At most 200.
   */
  files: ChangedFile[];
  /**
   * The same in plain words, for a screen.
   */
  text: string;
}
export interface ChangedFile {
  /**
   * After a rename, this is the new place.
   */
  uri: string;
  path: string;
  kind: "edit" | "create" | "delete" | "rename";
  oldPath?: string;
  /**
   * A number of lines.
   */
  added: number;
  removed: number;
}
export interface ApproveParams {
  sessionId: string;
  approvalId: string;
  turnId?: string;
  callId: string;
  tool: string;
  /**
   * What sort of thing the tool does.
   */
  kind?: "read" | "search" | "edit" | "move" | "delete" | "execute" | "fetch" | "think" | "other";
  /**
   * The one file that the call is about, as the model named it.
   */
  path?: string;
  arguments: {
    [k: string]: unknown;
  };
  categories: string[];
  /**
   * The categories in plain words, for a screen.
   */
  purpose?: string;
  summary: string;
  /**
   * While a plan runs: what is asked, in plain words.
   */
  question?: string;
  warnings?: string[];
  changes?: ProposedFile[];
  request?: PermissionRequest;
  /**
   * The further modes in which this would not be asked.
   */
  modes?: ("manual" | "edits" | "auto")[];
  options: ApprovalOption[];
}
export interface ProposedFile {
  uri: string;
  /**
   * The name that the user and the model know the file by.
   */
  path: string;
  kind: "edit" | "create" | "delete" | "rename";
  newUri?: string;
  newPath?: string;
  /**
   * A unified diff; empty for a rename or a binary file.
   */
  diff: string;
  hunks: HunkView[];
  /**
   * The whole text, with LF line ends and very long lines shortened.
   */
  oldText?: string;
  newText?: string;
}
/**
 * A hunk is one run of changed lines. Lines count from 1; an insertion goes before `oldStart`.
 */
export interface HunkView {
  id: string;
  oldStart: number;
  oldLines: number;
  newStart: number;
  newLines: number;
  /**
   * This hunk alone, with context, in unified form.
   */
  diff: string;
}
/**
 * The model asks ahead. `reason` and `fallback` are its words; `action` is the server's.
 */
export interface PermissionRequest {
  action: string;
  reason: string;
  fallback: string;
  /**
   * What an answer without a scope grants.
   */
  scope: "call" | "session" | "project";
}
export interface ApprovalOption {
  decision: "allow" | "deny" | "cancel";
  scope?: "call" | "session" | "project";
  /**
   * Says exactly what this answer would remember.
   */
  label: string;
}
export interface AskParams {
  sessionId: string;
  askId: string;
  markdown: string;
  choices?: string[];
}
export interface SessionParams {
  sessionId: string;
}
export interface SessionList {
  sessions: SessionInfo[];
}
export interface SessionInfo {
  sessionId: string;
  title: string;
  updatedAt: string;
}
export interface PromptParams {
  sessionId: string;
  text: string;
  attachments?: (
    FileAttachment | ImageAttachment | SelectionAttachment | OutputAttachment | TextAttachment | CursorAttachment
  )[];
  /**
   * The parts of the text that the user did not type. An `@path` in them attaches nothing.
   */
  pasted?: string[];
  /**
   * What becomes of it while a turn is running.
   */
  delivery?: "interrupt" | "steer" | "queue";
}
export interface FileAttachment {
  type: "file";
  /**
   * A file URI, or a path in the workspace.
   */
  uri: string;
}
/**
 * This image was pasted or dropped. One in the workspace can be a file attachment instead.
 */
export interface ImageAttachment {
  type: "image";
  name?: string;
  /**
   * The bytes of a PNG, JPEG, GIF, WebP, BMP or TIFF file, in base64.
   */
  data: string;
}
export interface SelectionAttachment {
  type: "selection";
  uri: string;
  text: string;
  startLine: number;
  endLine: number;
}
export interface OutputAttachment {
  type: "output";
  command: string;
  text: string;
  /**
   * The part of the prompt that it replaces; else it follows.
   */
  placeholder?: string;
}
/**
 * This text is no file of the workspace. It may be an issue, a page, or a resource of an MCP server.
 */
export interface TextAttachment {
  type: "text";
  name: string;
  text: string;
}
/**
 * This is the active file. Only its name and the line are sent to the model.
 */
export interface CursorAttachment {
  type: "cursor";
  uri: string;
  line?: number;
}
export interface PromptResult {
  /**
   * For a message that waits to steer, this is the running turn.
   */
  turnId: string;
  /**
   * The message waits under this id. If it becomes a turn of its own, that has the same id.
   */
  waitingId?: string;
  /**
   * It is a command that puts no question, so the attachments should wait for the next one.
   */
  attachmentsUnused?: boolean;
}
export interface WithdrawParams {
  sessionId: string;
  /**
   * Left out to take back every waiting message.
   */
  id?: string;
}
export interface Withdrawn {
  /**
   * They are as they were sent. One that was due is not among them.
   */
  messages: PromptParams[];
}
export interface CancelParams {
  sessionId: string;
  scope?: "turn" | "tool";
}
export interface RewriteParams {
  sessionId: string;
  uri: string;
  range: Range;
  instruction: string;
}
export interface Range {
  start: Position;
  end?: Position;
}
export interface Position {
  /**
   * Counted from 0, as in LSP.
   */
  line: number;
  character?: number;
}
export interface ReviewParams {
  sessionId: string;
  turnId: string;
}
export interface ReviewResult {
  files: ReviewedFile[];
}
export interface ReviewedFile {
  /**
   * After a rename, this is the new place.
   */
  uri: string;
  path: string;
  kind: "edit" | "create" | "delete" | "rename";
  oldPath?: string;
  /**
   * A number of lines.
   */
  added: number;
  removed: number;
  /**
   * The text before the turn. Left out if the file was new, is binary, or has only moved.
   */
  oldText?: string;
}
export interface TakeBackParams {
  sessionId: string;
  turnId: string;
  uri: string;
}
export interface WarmUpParams {
  sessionId: string;
  /**
   * With `range`: the user has begun to type the instruction for a rewrite.
   */
  uri?: string;
  range?: Range;
}
export interface UseModelParams {
  sessionId: string;
  name: string;
}
export interface FindFilesParams {
  sessionId: string;
  /**
   * @maxItems 1000
   */
  names: string[];
}
export interface FoundFiles {
  /**
   * For each name, the URIs of the files that it may mean.
   */
  files: string[][];
}
export interface CommandList {
  commands: CommandInfo[];
}
export interface CommandInfo {
  name: string;
  aliases: string[];
  argument?: string;
  help: string;
  /**
   * It runs beside a turn, without stopping it.
   */
  immediate: boolean;
}
export interface CompleteParams {
  sessionId: string;
  /**
   * The draft, up to the cursor.
   */
  text: string;
}
export interface CompleteResult {
  /**
   * The end of the draft that an item takes the place of.
   */
  replaces?: string;
  items?: Completion[];
}
export interface Completion {
  text: string;
  description?: string;
}
export interface EventParams {
  seq: number;
  turnId?: string;
  event:
    | TurnStarted
    | Steered
    | UserMessage
    | SideUsage
    | TextDelta
    | ReasoningDelta
    | CodeBlocks
    | ReplyEnded
    | ToolStarted
    | ToolOutput
    | ChangeJournaled
    | ChangesObserved
    | ToolResult
    | ToolCancelled
    | ApprovalResolved
    | AskResolved
    | PhaseChanged
    | RunEnded
    | Compacted
    | Rewound
    | FilesRestored
    | Redone
    | ConversationChanged
    | Status
    | Notice
    | TurnEnded;
  sessionId: string;
}
export interface ApproveResult {
  decision: "allow" | "deny" | "cancel";
  scope?: "call" | "session" | "project";
  note?: string;
  /**
   * The accepted hunks; all of them if left out.
   */
  hunks?: string[];
}
export interface AskResult {
  /**
   * Left out to cancel.
   */
  text?: string;
}
export interface UrisParams {
  uris: string[];
}
export interface SaveResult {
  saved?: string[];
}
export interface DiagnosticsParams {
  uris: string[];
  /**
   * Wait up to this long for diagnostics that are about the present text.
   */
  waitMs?: number;
  /**
   * Those of the files that the editor does not have open.
   */
  documents?: Document[];
  /**
   * Add what is known about any other file.
   */
  allFiles?: boolean;
}
/**
 * A server must know this file before it is asked. An editor that has it open uses its own text.
 */
export interface Document {
  uri: string;
  /**
   * Empty if agent-ls does not know the language.
   */
  languageId: string;
  text: string;
}
export interface DiagnosticsResult {
  diagnostics?: Diagnostic[];
  /**
   * Something has checked these files, even if it has found nothing.
   */
  checked?: string[];
  /**
   * A checker has not finished these files in time.
   */
  late?: string[];
}
/**
 * This is an LSP diagnostic, with its file.
 */
export interface Diagnostic {
  uri: string;
  range: Range;
  /**
   * 1 is an error.
   */
  severity?: number;
  message: string;
  source?: string;
}
export interface CodeParams {
  question: "definition" | "references" | "rename";
  /**
   * The question is about the first one.
   */
  documents: Document[];
  /**
   * It is asked at each of them. They count UTF-16 units.
   */
  positions: Position[];
  newName?: string;
}
export interface CodeResult {
  /**
   * One for each position. Left out if no server answers.
   */
  answers?: Span[][];
  /**
   * The name of the server, if the editor knows it.
   */
  server?: string;
  positionEncoding?: "utf-8" | "utf-16" | "utf-32";
  /**
   * Why the server will not do the rename.
   */
  refusal?: string;
}
export interface Span {
  uri: string;
  range: Range;
  /**
   * A rename puts this text in its place.
   */
  newText?: string;
}
export interface FilesChangedParams {
  changes: FileEvent[];
}
export interface FileEvent {
  uri: string;
  /**
   * As in LSP, 1 is created, 2 changed and 3 deleted.
   */
  type: 1 | 2 | 3;
}

export const PROTOCOL_VERSION = 1;

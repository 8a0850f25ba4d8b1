/** Rewrites the selection in place: the instruction, the progress and the diff are all at the code. */

import {
  CodeAction,
  CodeActionKind,
  CodeActionTriggerKind,
  commands,
  Disposable,
  languages,
  Range,
  Selection,
  type TextDocument,
  type TextDocumentChangeEvent,
  type TextEditor,
  window,
  workspace,
} from "vscode";
import type { ApproveParams, Entry } from "../protocol";
import { plainRange } from "./documents";
import { showError } from "./errors";
import { InstructionBox } from "./instruction-box";
import type { Questions } from "./questions";
import { RewriteView } from "./rewrite-view";
import type { Session } from "./session";

interface Job {
  document: TextDocument;
  /** These offsets follow what the user types. */
  start: number;
  end: number;
  /** There is none until the user has typed it. */
  instruction?: string;
  turnId?: string;
  /** The approval whose diff is drawn, and the line at which the range began when it came. */
  shown?: { approvalId: string; line: number };
}

export class Rewrite implements Disposable {
  readonly box = new InstructionBox();
  private readonly view = new RewriteView();
  private readonly subscriptions: Disposable;
  private job: Job | undefined;

  constructor(
    private readonly session: Session,
    private readonly questions: Questions,
  ) {
    this.subscriptions = Disposable.from(
      this.box,
      this.view,
      session.onDidChange(() => this.draw()),
      session.onDidAppend((entry) => this.hear(entry)),
      questions.onDidChange(() => this.draw()),
      window.onDidChangeVisibleTextEditors(() => this.draw()),
      workspace.onDidChangeTextDocument((event) => this.follow(event)),
      languages.registerCodeActionsProvider({ scheme: "file" }, { provideCodeActions }),
    );
  }

  dispose(): void {
    this.subscriptions.dispose();
  }

  owns(turnId: string | undefined): boolean {
    return turnId !== undefined && turnId === this.job?.turnId;
  }

  /** While a diff is shown in this editor, it refines that. */
  async start(): Promise<void> {
    const editor = window.visibleTextEditors.find((each) => each === window.activeTextEditor);
    if (editor?.document.uri.scheme !== "file") throw new Error("Open a saved file first.");
    if (this.job?.document === editor.document && this.approval) return this.refine(editor, this.job, this.approval);
    await this.cancel();
    const { document, selection } = editor;
    const [start, end] = [document.offsetAt(selection.start), document.offsetAt(selection.end)];
    const job: Job = (this.job = { document, start, end });
    const place = () => ({ uri: document.uri.toString(), range: plainRange(rangeOf(job)) });
    this.draw();
    this.session.warmUp(place());
    // A key that comes before the box has opened must not replace the code.
    editor.selection = new Selection(selection.end, selection.end);
    try {
      const question = selection.isEmpty ? "What should be inserted here?" : "How should this change?";
      const instruction = await this.box.ask(editor, selection.start.line, question);
      if (this.job !== job) return;
      if (!instruction) {
        editor.selection = new Selection(rangeOf(job).start, rangeOf(job).end);
        this.finish();
        return;
      }
      job.instruction = instruction;
      this.draw();
      job.turnId = await this.session.rewrite(place, instruction);
      if (this.job !== job) await this.session.cancel("turn"); // The user has pressed Esc meanwhile.
    } catch (error) {
      if (this.job === job) this.finish();
      throw error;
    }
  }

  decide(decision: "allow" | "deny"): void {
    if (this.approval) this.questions.decide(this.approval.approvalId, { decision, scope: "call" });
  }

  async cancel(): Promise<void> {
    if (this.approval) {
      this.decide("deny");
      return;
    }
    const isRunning = this.job?.turnId !== undefined;
    this.finish();
    if (isRunning) await this.session.cancel("turn");
  }

  private get approval(): ApproveParams | undefined {
    return this.questions.approvals.all.find(({ params }) => this.owns(params.turnId))?.params;
  }

  private async refine(editor: TextEditor, job: Job, { approvalId }: ApproveParams): Promise<void> {
    const { line } = rangeOf(job).start;
    // The box cannot open on a line that holds the diff.
    const isInTheWay = this.view.line === Math.max(line - 1, 0);
    if (isInTheWay) this.view.clear();
    const note = await this.box.ask(editor, line, "What else should change?");
    this.view.clear();
    job.instruction = note ?? job.instruction;
    if (note) this.questions.decide(approvalId, { decision: "deny", scope: "call", note });
    else this.draw();
  }

  private hear({ turnId, event }: Entry): void {
    if (!this.owns(turnId)) return;
    if (event.type === "notice" && event.level !== "info") showError(event.text);
    if (event.type === "turn_ended") this.finish();
  }

  private follow({ document, contentChanges }: TextDocumentChangeEvent): void {
    const job = this.job;
    if (job?.document !== document) return;
    for (const { rangeOffset, rangeLength, text } of contentChanges) {
      const moved = (offset: number) =>
        offset <= rangeOffset ? offset : Math.max(offset - rangeLength, rangeOffset) + text.length;
      [job.start, job.end] = [moved(job.start), moved(job.end)];
    }
  }

  private finish(): void {
    this.job = undefined;
    this.box.close();
    this.draw();
  }

  private draw(): void {
    const { job, approval } = this;
    const stage = approval ? "diff" : job?.instruction ? "waiting" : job && "asking";
    void commands.executeCommand("setContext", "agentLs.rewrite", stage);
    if (!job) {
      this.view.clear();
      return;
    }
    const range = rangeOf(job);
    if (!approval) {
      const activity = job.instruction ? (this.session.status?.activity ?? "Working") : undefined;
      this.view.showWaiting(job.document, range, activity);
      return;
    }
    if (job.shown?.approvalId !== approval.approvalId) {
      job.shown = { approvalId: approval.approvalId, line: range.start.line };
    }
    this.view.showDiff(job.document, approval, job.instruction ?? "", range.start.line - job.shown.line);
  }
}

function rangeOf({ document, start, end }: Job): Range {
  return new Range(document.positionAt(start), document.positionAt(end));
}

/** Without a selection it is offered only on request, or there would be a light bulb on every line. */
function provideCodeActions(_: TextDocument, range: Range, context: { triggerKind: CodeActionTriggerKind }) {
  if (range.isEmpty && context.triggerKind === CodeActionTriggerKind.Automatic) return [];
  const title = range.isEmpty ? "agent-ls: Insert code…" : "agent-ls: Rewrite…";
  const action = new CodeAction(title, CodeActionKind.RefactorRewrite);
  action.command = { title, command: "agentLs.rewrite" };
  return [action];
}

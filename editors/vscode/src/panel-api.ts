/** What the extension host and the chat panel say to each other. The host holds all state that matters. */

import type {
  ChangedFile,
  ApproveParams,
  ApproveResult,
  AskParams,
  CodeBlock,
  CompleteResult,
  Entry,
  PromptParams,
  Status,
} from "./protocol";

export type Connection =
  | { state: "starting" }
  | { state: "ready" }
  | { state: "noFolder" }
  | { state: "down"; problem: string; details?: string; canInstall?: boolean };

export interface PendingApproval {
  params: ApproveParams;
  skippedHunks: string[];
}

export interface Chip {
  id: string;
  kind: "file" | "selection" | "output" | "image";
  label: string;
  /** An output that the user has not chosen to attach yet. */
  offered: boolean;
  /** An image's file, within the panel's `imageFolder`. */
  thumbnail?: string;
}

export type Delivery = NonNullable<PromptParams["delivery"]>;

/** A message that has come back unsent. The panel adds it to the draft, because only it has the latest keys. */
export interface ReturnedText {
  id: string;
  text: string;
  pasted: string[];
}

export interface PanelState {
  connection: Connection;
  status: Status | null;
  running: boolean;
  approvals: PendingApproval[];
  asks: AskParams[];
  chips: Chip[];
  activeFile: { label: string; included: boolean } | null;
  history: string[];
  returned: ReturnedText[];
  imageFolder: string;
  changes: ChangedFile[];
}

/** The commands that the panel's buttons run, without the `agentLs.` in front. */
export type PanelCommand =
  | "chooseFiles"
  | "pickModel"
  | "pickMode"
  | "stopTurn"
  | "stopTool"
  | "restart"
  | "installServer"
  | "showLog"
  | "openSettings";

export interface Actions {
  /** Asks for everything that there is to draw, and gives the unsent texts. */
  ready(): Record<string, string>;
  keepText(field: string, text: string): void;
  send(text: string, pasted: string[], delivery: Delivery): Promise<void>;
  withdraw(waitingId: string): Promise<void>;
  /** The panel has put this returned text into the draft. */
  restored(id: string): void;
  complete(text: string): Promise<CompleteResult>;
  approve(approvalId: string, answer: ApproveResult): void;
  toggleHunk(approvalId: string, hunkId: string): void;
  openDiff(approvalId: string, uri: string): Promise<void>;
  answer(askId: string, text: string | null): void;
  attachImage(name: string, base64: string): Promise<void>;
  attachUris(uris: string[]): Promise<void>;
  attachOffered(chipId: string): void;
  removeChip(chipId: string): void;
  toggleActiveFile(): void;
  copy(code: string): Promise<void>;
  insert(code: string): Promise<void>;
  run(block: CodeBlock): Promise<void>;
  openFile(uri: string): Promise<void>;
  findFiles(names: string[]): Promise<string[][]>;
  /** The user picks one if there are several. */
  openReference(uris: string[], line: number | null): Promise<void>;
  reviewFiles(onlyUri: string | null): Promise<void>;
  keepFiles(uris: string[]): Promise<void>;
  takeBackFile(uri: string): Promise<void>;
  showError(text: string): void;
  openFolder(): Promise<void>;
  command(name: PanelCommand): Promise<void>;
}

export interface ToHost {
  id: number;
  action: keyof Actions;
  args: unknown[];
}

export type ToPanel =
  | { type: "state"; state: Partial<PanelState> }
  | { type: "entries"; entries: Entry[]; replace: boolean }
  | { type: "focus" }
  | { type: "reply"; id: number; failed: boolean; result?: unknown };

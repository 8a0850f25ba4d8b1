/** What the extension host and the chat panel say to each other. The host holds all state that matters. */

import type {
  ChangedFile,
  ApproveParams,
  ApproveResult,
  AskParams,
  CodeBlock,
  CompleteResult,
  Entry,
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
  kind: "file" | "selection" | "output";
  label: string;
  /** An output that the user has not chosen to attach yet. */
  offered: boolean;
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
  changes: ChangedFile[];
}

/** The commands that the panel's buttons run, without the `agentLs.` in front. */
export type PanelCommand =
  "pickModel" | "pickMode" | "stopTurn" | "stopTool" | "restart" | "installServer" | "showLog" | "openSettings";

export interface Actions {
  /** Asks for everything that there is to draw, and gives the unsent texts. */
  ready(): Record<string, string>;
  keepText(field: string, text: string): void;
  send(text: string, pasted: string[]): Promise<void>;
  complete(text: string): Promise<CompleteResult>;
  approve(approvalId: string, answer: ApproveResult): void;
  toggleHunk(approvalId: string, hunkId: string): void;
  openDiff(approvalId: string, uri: string): Promise<void>;
  answer(askId: string, text: string | null): void;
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

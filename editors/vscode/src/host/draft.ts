/** What the user has not sent yet: texts, attachments, and the file that they are in. All of it survives a reload. */

import { randomUUID } from "node:crypto";
import { Disposable, EventEmitter, type Memento, type TextEditor, type Uri, window, workspace } from "vscode";
import type { Chip, PanelState } from "../panel-api";
import type { CursorAttachment, FileAttachment, OutputAttachment, SelectionAttachment } from "../protocol";
import { workingEditor } from "./documents";
import type { Session } from "./session";
import type { RunResult } from "./terminal";

type Attachment = FileAttachment | SelectionAttachment | OutputAttachment;

interface Item {
  chip: Chip;
  attachment: Attachment;
}

const HISTORY_LENGTH = 100;

export class Draft implements Disposable {
  private readonly changed = new EventEmitter<void>();
  readonly onDidChange = this.changed.event;
  private readonly typed = new EventEmitter<void>();
  readonly onDidType = this.typed.event;
  private readonly watchers = Disposable.from(
    window.onDidChangeActiveTextEditor(() => this.changed.fire()),
    window.onDidChangeVisibleTextEditors(() => this.changed.fire()),
  );

  constructor(private readonly memory: Memento) {}

  dispose(): void {
    this.watchers.dispose();
  }

  private get items(): Item[] {
    return this.memory.get("chips", []);
  }

  private set items(items: Item[]) {
    void this.memory.update("chips", items);
  }

  private get includesActiveFile(): boolean {
    return this.memory.get("includesActiveFile", true);
  }

  get state(): Pick<PanelState, "chips" | "activeFile" | "history"> {
    const uri = projectEditor()?.document.uri;
    return {
      chips: this.items.map(({ chip }) => chip),
      activeFile: uri ? { label: nameOf(uri), included: this.includesActiveFile } : null,
      history: this.memory.get("history", []),
    };
  }

  /** By input field. */
  get texts(): Record<string, string> {
    return this.memory.get("texts", {});
  }

  keepText(field: string, text: string): void {
    if (text) this.typed.fire();
    const texts = Object.entries({ ...this.texts, [field]: text });
    void this.memory.update("texts", Object.fromEntries(texts.filter(([, kept]) => kept)));
  }

  addFile(uri: Uri): void {
    this.add(nameOf(uri), { type: "file", uri: uri.toString() });
  }

  addSelections({ document, selections }: TextEditor): void {
    for (const selection of selections.filter(({ isEmpty }) => !isEmpty)) {
      const startLine = selection.start.line + 1;
      const endLine = selection.end.line + (selection.end.character > 0 ? 1 : 0);
      const label = `${nameOf(document.uri)}:${startLine}${endLine > startLine ? `-${endLine}` : ""}`;
      this.add(label, {
        type: "selection",
        uri: document.uri.toString(),
        text: document.getText(selection),
        startLine,
        endLine,
      });
    }
  }

  /** It takes the place of an earlier offer. */
  offerOutput(command: string, { output, exitCode }: RunResult): void {
    const text = exitCode === 0 ? output : `${output}\n[${exitCode ? `Exit code ${exitCode}` : "Interrupted"}]`;
    this.items = this.items.filter(({ chip }) => !chip.offered);
    this.add(command.replace(/\s+/g, " "), { type: "output", command, text }, true);
  }

  attachOffered(id: string): void {
    this.items = this.items.map((item) =>
      item.chip.id === id ? { ...item, chip: { ...item.chip, offered: false } } : item,
    );
    this.changed.fire();
  }

  remove(id: string): void {
    this.items = this.items.filter(({ chip }) => chip.id !== id);
    this.changed.fire();
  }

  toggleActiveFile(): void {
    void this.memory.update("includesActiveFile", !this.includesActiveFile);
    this.changed.fire();
  }

  /** The chips stay if sending fails, and wait through a command for the next question. */
  async send(session: Session, text: string, pasted: string[]): Promise<void> {
    const sent = this.items.filter(({ chip }) => !chip.offered);
    const attachments = [...sent.map(({ attachment }) => attachment), ...this.cursor()];
    const result = await session.prompt(text, attachments, pasted);
    if (!result.attachmentsUnused)
      this.items = this.items.filter((item) => !sent.some(({ chip }) => chip.id === item.chip.id));
    if (text.trim()) {
      const history = [...this.state.history.filter((earlier) => earlier !== text), text];
      void this.memory.update("history", history.slice(-HISTORY_LENGTH));
    }
    this.changed.fire();
  }

  private cursor(): CursorAttachment[] {
    const editor = this.includesActiveFile ? projectEditor() : undefined;
    return editor
      ? [{ type: "cursor", uri: editor.document.uri.toString(), line: editor.selection.active.line + 1 }]
      : [];
  }

  private add(label: string, attachment: Attachment, offered = false): void {
    const others = this.items.filter((item) => JSON.stringify(item.attachment) !== JSON.stringify(attachment));
    this.items = [...others, { chip: { id: randomUUID(), kind: attachment.type, label, offered }, attachment }];
    this.changed.fire();
  }
}

const nameOf = (uri: Uri) => workspace.asRelativePath(uri);

function projectEditor(): TextEditor | undefined {
  const editor = workingEditor();
  return editor?.document.uri.scheme === "file" && workspace.getWorkspaceFolder(editor.document.uri)
    ? editor
    : undefined;
}

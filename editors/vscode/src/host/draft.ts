/** What the user has not sent yet: texts, attachments, and the file that they are in. All of it survives a reload. */

import { randomUUID } from "node:crypto";
import { basename, parse } from "node:path";
import { Disposable, EventEmitter, type Memento, type TextEditor, type Uri, window, workspace } from "vscode";
import { isImage, whyRefused } from "../images";
import type { Chip, PanelState, ReturnedText } from "../panel-api";
import type {
  CursorAttachment,
  FileAttachment,
  OutputAttachment,
  PromptParams,
  SelectionAttachment,
} from "../protocol";
import { workingEditor } from "./documents";
import { showError } from "./errors";
import type { ImageStore, StoredImage } from "./image-store";
import type { RunResult } from "./terminal";

type Attachment = FileAttachment | SelectionAttachment | OutputAttachment | StoredImage;

interface Item {
  chip: Chip;
  attachment: Attachment;
}

export interface Message extends ReturnedText {
  items: Item[];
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

  constructor(
    private readonly memory: Memento,
    readonly images: ImageStore,
  ) {}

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

  get state(): Pick<PanelState, "chips" | "activeFile" | "history" | "returned"> {
    const uri = projectEditor()?.document.uri;
    return {
      chips: this.items.map(({ chip }) => chip),
      activeFile: uri ? { label: nameOf(uri), included: this.includesActiveFile } : null,
      history: this.memory.get("history", []),
      returned: this.memory.get("returned", []),
    };
  }

  get attached(): Item[] {
    return this.items.filter(({ chip }) => !chip.offered);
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

  /** One that is refused does not keep the others out. */
  async addFiles(uris: Uri[]): Promise<void> {
    for (const uri of uris) await this.addFile(uri).catch(showError);
  }

  private async addFile(uri: Uri): Promise<void> {
    const name = basename(uri.fsPath);
    if (!isImage(name)) {
      this.add(nameOf(uri), { type: "file", uri: uri.toString() });
      return;
    }
    const refusal = whyRefused(name, (await workspace.fs.stat(uri)).size);
    if (refusal) throw new Error(refusal);
    await this.addImage(name, await workspace.fs.readFile(uri));
  }

  async addImage(name: string, bytes: Uint8Array): Promise<void> {
    const image = await this.images.keep(this.unusedName(name), bytes);
    this.add(image.name, image);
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
    this.discard(this.items.filter(({ chip }) => chip.id === id));
    this.items = this.items.filter(({ chip }) => chip.id !== id);
    this.changed.fire();
  }

  toggleActiveFile(): void {
    void this.memory.update("includesActiveFile", !this.includesActiveFile);
    this.changed.fire();
  }

  /** They include the cursor. */
  async attachmentsFor(items: Item[]): Promise<PromptParams["attachments"]> {
    const cursor = this.cursor();
    const loading = items.map(async ({ attachment }) =>
      attachment.type === "image" ? this.images.load(attachment) : attachment,
    );
    return [...(await Promise.all(loading)), ...cursor];
  }

  noteSent(text: string, sent: Item[]): void {
    this.items = this.items.filter((item) => !sent.some(({ chip }) => chip.id === item.chip.id));
    if (text.trim()) {
      const history = [...this.state.history.filter((earlier) => earlier !== text), text];
      void this.memory.update("history", history.slice(-HISTORY_LENGTH));
    }
    this.changed.fire();
  }

  takeBack(messages: Message[]): void {
    const items = [...messages.flatMap((message) => message.items), ...this.items];
    this.items = items.filter((item, index) => index === items.findIndex((other) => isSame(item, other)));
    const texts = messages.map(({ id, text, pasted }) => ({ id, text, pasted }));
    void this.memory.update("returned", [...this.state.returned, ...texts]);
    this.changed.fire();
  }

  noteRestored(id: string): void {
    void this.memory.update(
      "returned",
      this.state.returned.filter((returned) => returned.id !== id),
    );
    this.changed.fire();
  }

  /** These will not come back into the draft. */
  discard(items: Item[]): void {
    for (const { attachment } of items) if (attachment.type === "image") this.images.discard(attachment);
  }

  /** Every pasted image is called image.png, and the user must be able to tell the model which one they mean. */
  private unusedName(wanted: string): string {
    const { name, ext } = parse(wanted);
    const taken = this.items.map(({ chip }) => chip.label);
    let unused = wanted;
    for (let number = 2; taken.includes(unused); number++) unused = `${name}-${number}${ext}`;
    return unused;
  }

  private cursor(): CursorAttachment[] {
    const editor = this.includesActiveFile ? projectEditor() : undefined;
    return editor
      ? [{ type: "cursor", uri: editor.document.uri.toString(), line: editor.selection.active.line + 1 }]
      : [];
  }

  private add(label: string, attachment: Attachment, offered = false): void {
    const thumbnail = attachment.type === "image" ? attachment.file : undefined;
    const added = { chip: { id: randomUUID(), kind: attachment.type, label, offered, thumbnail }, attachment };
    this.items = [...this.items.filter((item) => !isSame(item, added)), added];
    this.changed.fire();
  }
}

const isSame = (one: Item, other: Item) => JSON.stringify(one.attachment) === JSON.stringify(other.attachment);
const nameOf = (uri: Uri) => workspace.asRelativePath(uri);

function projectEditor(): TextEditor | undefined {
  const editor = workingEditor();
  return editor?.document.uri.scheme === "file" && workspace.getWorkspaceFolder(editor.document.uri)
    ? editor
    : undefined;
}

/** Draws a rewrite in the editor without touching its text, so that no auto-save can apply it. */

import {
  CommentMode,
  comments,
  type CommentThread,
  CommentThreadCollapsibleState,
  Disposable,
  MarkdownString,
  Range,
  type TextDocument,
  type TextEditorDecorationType,
  ThemeColor,
  window,
} from "vscode";
import type { ApproveParams } from "../protocol";

const MODIFIERS = process.platform === "darwin" ? "Ctrl+Cmd" : "Ctrl+Alt";
const KEYS = `${MODIFIERS}+Y accepts · Esc rejects · ${MODIFIERS}+R refines`;

export class RewriteView implements Disposable {
  private readonly controller = comments.createCommentController("agentLs.rewrite", "agent-ls");
  private readonly selected = window.createTextEditorDecorationType({
    backgroundColor: new ThemeColor("editor.wordHighlightStrongBackground"),
  });
  private readonly activity = window.createTextEditorDecorationType({
    after: { margin: "0 0 0 2em", fontStyle: "italic", color: new ThemeColor("editorCodeLens.foreground") },
  });
  private readonly removed = window.createTextEditorDecorationType({
    isWholeLine: true,
    backgroundColor: new ThemeColor("diffEditor.removedLineBackground"),
    textDecoration: "line-through",
  });
  private thread: CommentThread | undefined;

  dispose(): void {
    Disposable.from(this.controller, this.selected, this.activity, this.removed).dispose();
  }

  /** The new text stands below this line. */
  get line(): number | undefined {
    return this.thread?.range?.end.line;
  }

  clear(): void {
    this.thread?.dispose();
    this.thread = undefined;
    for (const editor of window.visibleTextEditors) {
      for (const style of [this.selected, this.activity, this.removed]) editor.setDecorations(style, []);
    }
  }

  showWaiting(document: TextDocument, range: Range, activity?: string): void {
    this.clear();
    const { end } = document.lineAt(range.start.line).range;
    const renderOptions = { after: { contentText: `${activity ?? ""}…  Esc cancels` } };
    decorate(document, this.selected, [range]);
    for (const editor of activity ? editorsOf(document) : []) {
      editor.setDecorations(this.activity, [{ range: new Range(end, end), renderOptions }]);
    }
  }

  /** `shift` says how far the user's typing has moved the lines since the proposal was made. */
  showDiff(document: TextDocument, { changes, warnings = [] }: ApproveParams, title: string, shift: number): void {
    const hunks = changes?.[0]?.hunks ?? [];
    const last = hunks.at(-1);
    if (!last) return;
    const lines = (start: number, count: number) => new Range(start - 1 + shift, 0, start + count - 2 + shift, 1e6);
    const gone = hunks.filter(({ oldLines }) => oldLines).map(({ oldStart, oldLines }) => lines(oldStart, oldLines));
    if (!this.thread) {
      this.clear();
      const anchor = Math.max(last.oldStart + last.oldLines - 2 + shift, 0);
      const body = bodyOf(changes?.[0]?.newText ?? "", hunks, document.languageId);
      for (const warning of warnings) body.appendText(`\n${warning}`);
      const comment = { author: { name: title }, body, mode: CommentMode.Preview };
      this.thread = this.controller.createCommentThread(document.uri, new Range(anchor, 0, anchor, 0), [comment]);
      Object.assign(this.thread, {
        label: KEYS,
        canReply: false,
        collapsibleState: CommentThreadCollapsibleState.Expanded,
      });
    }
    decorate(document, this.removed, gone);
  }
}

/** The new text from the first change to the last. Where old lines stay in between, the new ones are marked. */
function bodyOf(newText: string, hunks: { newStart: number; newLines: number }[], language: string): MarkdownString {
  const isNew = (line: number) =>
    hunks.some(({ newStart, newLines }) => newStart <= line && line < newStart + newLines);
  const numbered = newText.split("\n").map((text, index) => ({ text, isNew: isNew(index + 1) }));
  const shown = numbered.slice(
    numbered.findIndex((line) => line.isNew),
    numbered.findLastIndex((line) => line.isNew) + 1,
  );
  if (!shown.length) return new MarkdownString("The lines are deleted.");
  const isMixed = shown.some((line) => !line.isNew);
  const code = shown.map((line) => (isMixed ? (line.isNew ? "+" : " ") : "") + line.text).join("\n");
  const fence = "`".repeat(Math.max(2, ...(code.match(/`+/g) ?? []).map((run) => run.length)) + 1);
  return new MarkdownString(`${fence}${isMixed ? "diff" : language}\n${code}\n${fence}\n`);
}

const editorsOf = (document: TextDocument) => window.visibleTextEditors.filter((each) => each.document === document);

function decorate(document: TextDocument, style: TextEditorDecorationType, ranges: Range[]): void {
  for (const editor of editorsOf(document)) editor.setDecorations(style, ranges);
}

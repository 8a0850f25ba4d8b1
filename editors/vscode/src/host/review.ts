/** Shows a proposed change in the diff editor. Both sides are read-only copies, so no auto-save can apply it. */

import { posix } from "node:path";
import {
  commands,
  Disposable,
  Range,
  TabInputTextDiff,
  type TextEditor,
  TextEditorSelectionChangeKind,
  ThemeColor,
  Uri,
  ViewColumn,
  window,
  workspace,
} from "vscode";
import type { PendingApproval } from "../panel-api";
import type { ApproveParams, HunkView, ProposedFile } from "../protocol";
import type { Draft } from "./draft";
import type { Questions } from "./questions";

const SCHEME = "agent-ls-review";
type Side = "old" | "new";

interface Shown {
  approval: PendingApproval;
  file: ProposedFile;
  side: Side;
}

export class Review implements Disposable {
  private readonly skippedStyle = window.createTextEditorDecorationType({
    opacity: "0.45",
    textDecoration: "line-through",
  });
  private readonly skippedLabel = window.createTextEditorDecorationType({
    after: { contentText: "skipped", margin: "0 0 0 2em", color: new ThemeColor("editorCodeLens.foreground") },
  });
  /** By default the diff editor does not mark a line in which only the indentation has changed. */
  private readonly changedStyles = { old: lineStyle("removed"), new: lineStyle("inserted") };
  /** The user has answered a question of this turn in the diff editor, and has gone nowhere else since. */
  private turnInReview: string | undefined;
  private readonly subscriptions: Disposable;

  constructor(
    private readonly questions: Questions,
    private readonly draft: Draft,
  ) {
    this.subscriptions = Disposable.from(
      ...Object.values(this.changedStyles),
      window.onDidChangeTextEditorSelection(({ kind, textEditor }) => {
        const isTheUsers =
          kind === TextEditorSelectionChangeKind.Keyboard || kind === TextEditorSelectionChangeKind.Mouse;
        if (isTheUsers && textEditor.document.uri.scheme !== SCHEME) this.turnInReview = undefined;
      }),
      draft.onDidType(() => (this.turnInReview = undefined)),
      this.skippedStyle,
      this.skippedLabel,
      workspace.registerTextDocumentContentProvider(SCHEME, {
        provideTextDocumentContent: (uri) => {
          const shown = this.shownAt(uri);
          return (shown?.side === "old" ? shown.file.oldText : shown?.file.newText) ?? "";
        },
      }),
      questions.onDidChange(() => this.refresh()),
      window.onDidChangeVisibleTextEditors(() => this.markSkipped()),
    );
    this.refresh(); // A reloaded window may have restored the diff of a question that is over.
  }

  dispose(): void {
    this.subscriptions.dispose();
  }

  /** Beside the user's editor and without the focus, so that their typing goes on, unless they are reviewing. */
  async offer(params: ApproveParams): Promise<void> {
    const file = params.changes?.find((each) => each.diff);
    if (file) await this.open(params.approvalId, file.uri, params.turnId !== this.turnInReview);
  }

  /** Brings the keyboard to the change that waits, or to its next file. */
  async focus(): Promise<void> {
    const params = this.questions.approvals.all.find((each) => each.params.changes?.length)?.params;
    const files = params?.changes?.filter((each) => each.diff) ?? [];
    const shown = window.activeTextEditor && this.shownAt(window.activeTextEditor.document.uri)?.file;
    const next = files[(files.findIndex((each) => each === shown) + 1) % files.length];
    if (params && next) await this.open(params.approvalId, next.uri);
  }

  async open(approvalId: string, fileUri: string, preserveFocus = false): Promise<void> {
    const file = this.questions.approvals.get(approvalId)?.params.changes?.find((each) => each.uri === fileUri);
    if (!file) return;
    const side = (name: Side) =>
      Uri.from({ scheme: SCHEME, path: Uri.parse(file.uri).path, query: `${approvalId}/${name}` });
    const inUse = this.tabs().find(({ uri }) => this.shownAt(uri))?.tab.group.viewColumn;
    const viewColumn = inUse ?? (window.tabGroups.activeTabGroup.activeTab ? ViewColumn.Beside : ViewColumn.Active);
    const title = `${posix.basename(file.path)} (proposed)`;
    await commands.executeCommand("vscode.diff", side("old"), side("new"), title, {
      viewColumn,
      preserveFocus,
      preview: false,
    });
    this.refresh(); // It may have been answered while the editor opened.
  }

  decide(decision: "allow" | "deny"): void {
    const approval = this.questions.approvals.all.find(({ params }) => params.changes?.length);
    if (!approval) return;
    const { approvalId, turnId } = approval.params;
    const note = this.draft.texts[approvalId]?.trim();
    this.turnInReview = window.activeTextEditor?.document.uri.scheme === SCHEME ? turnId : undefined;
    this.questions.decide(approvalId, { decision, scope: "call", note: note?.length ? note : undefined });
  }

  toggleHunkAtCursor(): void {
    const editor = window.activeTextEditor;
    const shown = editor && this.shownAt(editor.document.uri);
    if (!shown) return;
    const line = editor.selection.active.line;
    const distance = (hunk: HunkView) => {
      const { start, end } = linesOf(hunk, shown.side);
      return Math.max(start.line - line, line - end.line, 0);
    };
    const nearest = shown.file.hunks.toSorted((a, b) => distance(a) - distance(b))[0];
    if (nearest) this.questions.toggleHunk(shown.approval.params.approvalId, nearest.id);
  }

  private shownAt(uri: Uri): Shown | undefined {
    const [approvalId = "", side] = uri.query.split("/");
    const approval = uri.scheme === SCHEME ? this.questions.approvals.get(approvalId) : undefined;
    const file = approval?.params.changes?.find((each) => Uri.parse(each.uri).path === uri.path);
    return approval && file && { approval, file, side: side === "old" ? "old" : "new" };
  }

  private tabs() {
    return window.tabGroups.all
      .flatMap((group) => group.tabs)
      .flatMap((tab) => (tab.input instanceof TabInputTextDiff ? [{ tab, uri: tab.input.modified }] : []))
      .filter(({ uri }) => uri.scheme === SCHEME);
  }

  private refresh(): void {
    const over = this.tabs().filter(({ uri }) => !this.shownAt(uri));
    // It rejects if the user has just closed one.
    if (over.length)
      window.tabGroups
        .close(
          over.map(({ tab }) => tab),
          true,
        )
        .then(undefined, () => undefined);
    const reviewing = this.questions.approvals.all.some(({ params }) => params.changes?.length);
    void commands.executeCommand("setContext", "agentLs.reviewing", reviewing);
    this.markSkipped();
  }

  private markSkipped(): void {
    for (const editor of window.visibleTextEditors) {
      const shown = this.shownAt(editor.document.uri);
      if (shown) this.markChanged(editor, shown);
      if (shown?.side === "new") this.mark(editor, shown);
    }
  }

  private markChanged(editor: TextEditor, { file, side }: Shown): void {
    const hunks = file.hunks.filter((hunk) => (side === "old" ? hunk.oldLines : hunk.newLines) > 0);
    editor.setDecorations(
      this.changedStyles[side],
      hunks.map((hunk) => linesOf(hunk, side)),
    );
  }

  private mark(editor: TextEditor, { approval, file }: Shown): void {
    const skipped = file.hunks.filter((hunk) => approval.skippedHunks.includes(hunk.id));
    const range = (hunk: HunkView) => editor.document.validateRange(linesOf(hunk, "new"));
    editor.setDecorations(this.skippedStyle, skipped.filter((hunk) => hunk.newLines > 0).map(range));
    editor.setDecorations(this.skippedLabel, skipped.map(range));
  }
}

function lineStyle(change: "removed" | "inserted") {
  const backgroundColor = new ThemeColor(`diffEditor.${change}LineBackground`);
  return window.createTextEditorDecorationType({ isWholeLine: true, backgroundColor });
}

function linesOf(hunk: HunkView, side: Side): Range {
  const [start, count] = side === "old" ? [hunk.oldStart, hunk.oldLines] : [hunk.newStart, hunk.newLines];
  return new Range(start - 1, 0, start - 1 + Math.max(count - 1, 0), Number.MAX_SAFE_INTEGER);
}

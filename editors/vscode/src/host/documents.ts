import { commands, Range, TabInputText, type TextDocument, type TextEditor, Uri, window, workspace } from "vscode";
import type { Range as PlainRange } from "../protocol";

export function openDocument(uri: string): TextDocument | undefined {
  const wanted = Uri.parse(uri).toString();
  return workspace.textDocuments.find((document) => document.uri.toString() === wanted);
}

export function plainRange({ start, end }: Range): PlainRange {
  return { start: { line: start.line, character: start.character }, end: { line: end.line, character: end.character } };
}

/** The editor that the user works in, even while a diff or the output panel has the focus. */
export function workingEditor(): TextEditor | undefined {
  return [window.activeTextEditor, ...window.visibleTextEditors].find(
    (editor) => editor && ["file", "untitled"].includes(editor.document.uri.scheme),
  );
}

export async function insertAtCursor(code: string): Promise<void> {
  const target = workingEditor();
  if (!target) throw new Error("Open a file to insert the code into.");
  const editor = await window.showTextDocument(target.document, target.viewColumn);
  if (!(await editor.edit((edit) => edit.replace(editor.selection, code)))) {
    throw new Error("The editor did not accept the code.");
  }
}

/** The user picks one if there are several. Lines count from 1. */
export async function openAtLine(uris: string[], line: number | null): Promise<void> {
  const items = uris.map((each) => Uri.parse(each)).map((uri) => ({ uri, label: workspace.asRelativePath(uri) }));
  const picked = items.length > 1 ? await window.showQuickPick(items, { placeHolder: "Open which?" }) : items[0];
  const selection = line ? new Range(line - 1, 0, line - 1, 0) : undefined;
  const viewColumn = workingEditor()?.viewColumn;
  if (picked) await commands.executeCommand("vscode.open", picked.uri, { viewColumn, selection });
}

/**
 * After a reload, a tab has no document until it is looked at. The server would take its file for closed, and change
 * it on disk, where Ctrl+Z does not reach and a rename closes the tab.
 */
export async function loadTabs(): Promise<void> {
  const inputs = window.tabGroups.all.flatMap((group) => group.tabs.map((tab) => tab.input));
  const uris = inputs.filter((input) => input instanceof TabInputText).map(({ uri }) => uri);
  const unloaded = uris.filter((uri) => workspace.getWorkspaceFolder(uri) && !openDocument(uri.toString()));
  await Promise.allSettled(unloaded.map((uri) => workspace.openTextDocument(uri)));
}

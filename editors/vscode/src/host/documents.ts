import { type Range, type TextDocument, type TextEditor, Uri, window, workspace } from "vscode";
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

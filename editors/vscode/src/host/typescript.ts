/** Asks VS Code's own TypeScript server for a file's errors. It reports by itself only on tabs, and only what is new. */

import { commands, type TextDocument } from "vscode";
import type { Diagnostic } from "../protocol";

const LANGUAGES = ["javascript", "javascriptreact", "typescript", "typescriptreact"];
/** Its diagnostics have this source in the editor. */
export const TYPESCRIPT_SOURCE = "ts";

interface Response {
  body?: { start: { line: number; offset: number }; end: { line: number }; text: string; category: string }[];
}

/** Gives nothing for another language, or if that server is switched off. */
export async function typescriptDiagnostics(uri: string, document: TextDocument): Promise<Diagnostic[] | undefined> {
  if (!LANGUAGES.includes(document.languageId)) return undefined;
  const found: Diagnostic[] = [];
  for (const kind of ["syntacticDiagnosticsSync", "semanticDiagnosticsSync"]) {
    const asked = commands.executeCommand<Response | undefined>("typescript.tsserverRequest", kind, {
      file: document.uri,
    });
    const items = (await asked.then(undefined, () => undefined))?.body;
    if (!items) return undefined;
    for (const { start, end, text, category } of items) {
      const range = { start: { line: start.line - 1, character: start.offset - 1 }, end: { line: end.line - 1 } };
      found.push({ uri, range, severity: category === "error" ? 1 : 2, message: text });
    }
  }
  return found;
}

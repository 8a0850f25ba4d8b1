/** Serves `agent/diagnostics`: what the other extensions say about some files. */

import { setTimeout as delay } from "node:timers/promises";
import { Disposable, extensions, languages, type TextDocument, Uri, workspace } from "vscode";
import type { Diagnostic, DiagnosticsParams, DiagnosticsResult } from "../protocol";
import { openDocument } from "./documents";

/** A checker often reports twice: syntax first, then types. */
const SETTLE_MS = 300;
const POLL_MS = 50;

export class Diagnostics implements Disposable {
  /** When each document was last reported on, unless it has changed since. */
  private readonly reportedAt = new WeakMap<TextDocument, number>();
  private readonly checkedLanguages = new Set<string>();
  private readonly watchers = Disposable.from(
    workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
      if (contentChanges.length) this.reportedAt.delete(document);
    }),
    languages.onDidChangeDiagnostics(({ uris }) => {
      const reported = new Set(uris.map(String));
      for (const document of workspace.textDocuments.filter(({ uri }) => reported.has(uri.toString()))) {
        this.reportedAt.set(document, Date.now());
        if (languages.getDiagnostics(document.uri).length) this.checkedLanguages.add(document.languageId);
      }
    }),
  );

  dispose(): void {
    this.watchers.dispose();
  }

  async report({ uris, waitMs = 0 }: DiagnosticsParams): Promise<DiagnosticsResult> {
    const deadline = Date.now() + waitMs;
    const awaited = uris.flatMap((uri) => openDocument(uri) ?? []).filter((document) => this.hasChecker(document));
    while (Date.now() < deadline && !awaited.every((document) => this.hasSettled(document))) {
      await delay(POLL_MS);
    }
    return { diagnostics: uris.flatMap(diagnosticsOf) };
  }

  private hasSettled(document: TextDocument): boolean {
    return Date.now() - (this.reportedAt.get(document) ?? Infinity) >= SETTLE_MS;
  }

  /** VS Code does not say who checks what: go by past reports, and by the extensions that the language starts. */
  private hasChecker({ languageId }: TextDocument): boolean {
    return (
      this.checkedLanguages.has(languageId) ||
      extensions.all.some(({ packageJSON }) =>
        (packageJSON as { activationEvents?: string[] }).activationEvents?.includes(`onLanguage:${languageId}`),
      )
    );
  }
}

function diagnosticsOf(uri: string): Diagnostic[] {
  return languages.getDiagnostics(Uri.parse(uri)).map(({ range: { start, end }, severity, message, source }) => ({
    uri,
    range: {
      start: { line: start.line, character: start.character },
      end: { line: end.line, character: end.character },
    },
    severity: severity + 1,
    message,
    source,
  }));
}

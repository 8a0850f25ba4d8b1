/** Serves `agent/diagnostics`: what the other extensions say about some files. */

import { setTimeout as delay } from "node:timers/promises";
import {
  commands,
  Disposable,
  languages,
  type Tab,
  TabInputText,
  type TextDocument,
  Uri,
  window,
  workspace,
} from "vscode";
import type { Diagnostic, DiagnosticsParams, DiagnosticsResult } from "../protocol";
import type { Checkers } from "./checkers";
import { openDocument, plainRange } from "./documents";
import { TYPESCRIPT_SOURCE, typescriptDiagnostics } from "./typescript";

/** A checker often reports twice: syntax first, then types. */
const SETTLE_MS = 400;
/** It may also stay silent if nothing is new. This counts from when it has read the text. */
const SILENCE_MS = 2000;
const POLL_MS = 50;
const MAX_LOADED_FILES = 30;
const MAX_BORROWED_TABS = 10;

interface Progress {
  deadline: number;
  borrowed: Uri[];
  checked: string[];
  late: Set<string>;
  fromTypescript: Map<string, Diagnostic[]>;
}

export class Diagnostics implements Disposable {
  /** From when on each document's diagnostics are taken to be final, unless it has changed since. */
  private readonly settledAt = new WeakMap<TextDocument, number>();
  private readonly everReported = new WeakSet<TextDocument>();
  private readonly reportedLanguages = new Set<string>();
  private readonly watchers = Disposable.from(
    workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
      if (contentChanges.length) this.settledAt.delete(document);
    }),
    languages.onDidChangeDiagnostics(({ uris }) => {
      for (const document of uris.flatMap((uri) => openDocument(uri.toString()) ?? [])) {
        this.settledAt.set(document, Date.now() + SETTLE_MS);
        this.everReported.add(document);
        this.reportedLanguages.add(document.languageId);
      }
    }),
  );

  constructor(private readonly checkers: Checkers) {}

  dispose(): void {
    this.watchers.dispose();
  }

  async report({ uris, waitMs = 0, allFiles }: DiagnosticsParams): Promise<DiagnosticsResult> {
    const deadline = Date.now() + waitMs;
    const progress: Progress = { deadline, borrowed: [], checked: [], late: new Set(), fromTypescript: new Map() };
    try {
      if (waitMs) await Promise.race([this.checkAll(uris, progress), delay(waitMs)]);
      const asked = new Set(uris.map((uri) => Uri.parse(uri).toString()));
      const others = allFiles ? languages.getDiagnostics().map(([uri]) => uri.toString()) : [];
      const all = [...uris, ...others.filter((uri) => !asked.has(uri))];
      const diagnostics = all.flatMap((uri) => diagnosticsOf(uri, progress.fromTypescript.get(uri)));
      return { diagnostics, checked: progress.checked, late: [...progress.late] };
    } finally {
      // One that is in front stays, because the user may have gone to it.
      const untouched = progress.borrowed.flatMap(tabsOf).filter((tab) => !tab.isDirty && !tab.isActive);
      await window.tabGroups.close(untouched, true);
    }
  }

  /** All are loaded first, because one file's errors depend on the others. */
  private async checkAll(uris: string[], progress: Progress): Promise<void> {
    const documents = new Map<string, TextDocument>();
    for (const uri of uris) {
      const document = documents.size < MAX_LOADED_FILES ? await this.checkers.load(uri) : openDocument(uri);
      if (document && this.checkers.serves(document.languageId)) {
        documents.set(uri, document);
        progress.late.add(uri);
      }
    }
    await Promise.all([...documents].map(([uri, document]) => this.check(uri, document, progress)));
  }

  private async check(uri: string, document: TextDocument, progress: Progress): Promise<void> {
    await this.checkers.waitUntilRead(document);
    const fromTypescript = await typescriptDiagnostics(uri, document);
    if (fromTypescript) {
      progress.fromTypescript.set(uri, fromTypescript);
    } else if (!((await this.hasTab(document, progress)) && (await this.hasSettled(document, progress.deadline)))) {
      return;
    }
    const isChecked = fromTypescript !== undefined || this.everReported.has(document);
    if (isChecked) progress.checked.push(uri);
    // Silence about a file proves nothing. If others of its language get reports, its own is yet to come.
    if (isChecked || !this.reportedLanguages.has(document.languageId)) progress.late.delete(uri);
  }

  /** Many extensions check only a file that has a tab, so a few get one in the background for the while. */
  private async hasTab(document: TextDocument, { borrowed, deadline }: Progress): Promise<boolean> {
    if (tabsOf(document.uri).length) return true;
    if (borrowed.length === MAX_BORROWED_TABS || Date.now() > deadline) return false;
    borrowed.push(document.uri);
    this.settledAt.delete(document);
    await commands.executeCommand("vscode.open", document.uri, {
      background: true,
      preserveFocus: true,
      preview: false,
    });
    return true;
  }

  private async hasSettled(document: TextDocument, deadline: number): Promise<boolean> {
    const silentAt = Date.now() + SILENCE_MS;
    const settlesAt = () => this.settledAt.get(document) ?? silentAt;
    while (Date.now() < Math.min(settlesAt(), deadline)) await delay(POLL_MS);
    if (Date.now() < settlesAt()) return false;
    this.settledAt.set(document, settlesAt());
    return true;
  }
}

function tabsOf(uri: Uri): Tab[] {
  const tabs = window.tabGroups.all.flatMap((group) => group.tabs);
  return tabs.filter(({ input }) => input instanceof TabInputText && input.uri.toString() === uri.toString());
}

/** What TypeScript has just said takes the place of what it shows. */
function diagnosticsOf(uri: string, fromTypescript?: Diagnostic[]): Diagnostic[] {
  const shown = languages.getDiagnostics(Uri.parse(uri)).map(({ range, severity, message, source }) => ({
    uri,
    range: plainRange(range),
    severity: severity + 1,
    message,
    source,
  }));
  return fromTypescript ? [...fromTypescript, ...shown.filter(({ source }) => source !== TYPESCRIPT_SOURCE)] : shown;
}

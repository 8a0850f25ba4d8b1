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

/** A checker often reports twice: syntax first, then types. */
const SETTLE_MS = 400;
/** It may also stay silent if nothing is new. This counts from when it has read the text. */
const SILENCE_MS = 2000;
const POLL_MS = 50;
const MAX_BORROWED_TABS = 10;

interface Progress {
  borrowed: Uri[];
  checked: string[];
  late: Set<string>;
}

export class Diagnostics implements Disposable {
  /** When each document was last reported on, unless it has changed since. */
  private readonly reportedAt = new WeakMap<TextDocument, number>();
  private readonly watchers = Disposable.from(
    workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
      if (contentChanges.length) this.reportedAt.delete(document);
    }),
    languages.onDidChangeDiagnostics(({ uris }) => {
      for (const document of uris.flatMap((uri) => openDocument(uri.toString()) ?? [])) {
        this.reportedAt.set(document, Date.now());
      }
    }),
  );

  constructor(private readonly checkers: Checkers) {}

  dispose(): void {
    this.watchers.dispose();
  }

  async report({ uris, waitMs = 0, allFiles }: DiagnosticsParams): Promise<DiagnosticsResult> {
    const progress: Progress = { borrowed: [], checked: [], late: new Set() };
    const hadNoTab = !window.tabGroups.activeTabGroup.activeTab;
    try {
      if (waitMs) await Promise.race([this.check(uris, progress, Date.now() + waitMs), delay(waitMs)]);
      const asked = new Set(uris.map((uri) => Uri.parse(uri).toString()));
      const others = allFiles ? languages.getDiagnostics().map(([uri]) => uri.toString()) : [];
      const all = [...uris, ...others.filter((uri) => !asked.has(uri))];
      return { diagnostics: all.flatMap(diagnosticsOf), checked: progress.checked, late: [...progress.late] };
    } finally {
      // A tab comes to the front by itself only in an empty group.
      const untouched = progress.borrowed.flatMap(tabsOf).filter((tab) => !tab.isDirty && (hadNoTab || !tab.isActive));
      await window.tabGroups.close(untouched, true);
    }
  }

  /** Most extensions check only a file that has a tab, so a few get one in the background for the while. */
  private async check(uris: string[], { borrowed, checked, late }: Progress, deadline: number): Promise<void> {
    const documents = new Map<string, TextDocument>();
    for (const uri of uris) {
      const hasTab = tabsOf(Uri.parse(uri)).length > 0;
      const document = hasTab || borrowed.length < MAX_BORROWED_TABS ? await this.checkers.load(uri) : undefined;
      if (!document || !this.checkers.serves(document.languageId) || Date.now() > deadline) continue;
      documents.set(uri, document);
      late.add(uri);
      if (!hasTab) {
        borrowed.push(document.uri);
        this.reportedAt.delete(document);
        const options = { background: true, preserveFocus: true, preview: false };
        await commands.executeCommand("vscode.open", document.uri, options);
      }
    }
    await Promise.all(
      [...documents].map(async ([uri, document]) => {
        await this.waitForReport(document, deadline);
        if (Date.now() < deadline && late.delete(uri)) checked.push(uri);
      }),
    );
  }

  private async waitForReport(document: TextDocument, deadline: number): Promise<void> {
    await this.checkers.waitUntilRead(document);
    const silentAt = Date.now() + SILENCE_MS;
    const settlesAt = () => (this.reportedAt.get(document) ?? silentAt - SETTLE_MS) + SETTLE_MS;
    while (Date.now() < Math.min(settlesAt(), deadline)) await delay(POLL_MS);
    if (!this.reportedAt.has(document)) this.reportedAt.set(document, 0);
  }
}

function tabsOf(uri: Uri): Tab[] {
  const tabs = window.tabGroups.all.flatMap((group) => group.tabs);
  return tabs.filter(({ input }) => input instanceof TabInputText && input.uri.toString() === uri.toString());
}

function diagnosticsOf(uri: string): Diagnostic[] {
  return languages.getDiagnostics(Uri.parse(uri)).map(({ range, severity, message, source }) => ({
    uri,
    range: plainRange(range),
    severity: severity + 1,
    message,
    source,
  }));
}

/**
 * Serves `agent/save`. `TextDocument.save` runs format-on-save and its like, and the one command that does not
 * works only on the active tab.
 */

import { setTimeout as delay } from "node:timers/promises";
import { commands, type Disposable, type Tab, TabInputText, type TextDocument, window, workspace } from "vscode";
import type { SaveResult, UrisParams } from "../protocol";
import { openDocument } from "./documents";

const HOOKS = [
  "editor.formatOnSave",
  "files.trimTrailingWhitespace",
  "files.insertFinalNewline",
  "files.trimFinalNewlines",
];
const TYPING_PAUSE_MS = 1000;
const PATIENCE_MS = 6000;

export class Saver implements Disposable {
  private lastTyped = 0;
  private readonly watcher = workspace.onDidChangeTextDocument(({ document }) => {
    if (document === window.activeTextEditor?.document) this.lastTyped = Date.now();
  });

  dispose(): void {
    this.watcher.dispose();
  }

  async save({ uris }: UrisParams): Promise<SaveResult> {
    const saved = [];
    for (const uri of uris) {
      const document = openDocument(uri);
      if (!document) continue;
      await this.saveAsItIs(document);
      // A read-only document is never dirty. The server sees that the disk lacks its edit, and takes it back.
      if (!document.isDirty) saved.push(uri);
    }
    return { saved };
  }

  private async saveAsItIs(document: TextDocument): Promise<void> {
    const version = document.version;
    if (shows(activeTab(), document)) await saveActive(document);
    else if (!hasSaveHooks(document)) await document.save();
    else if ((await this.typingPauses()) && document.version === version) await saveInFront(document);
  }

  /** Keys pressed while another tab is in front would land in it. */
  private async typingPauses(): Promise<boolean> {
    const deadline = Date.now() + PATIENCE_MS;
    while (Date.now() < this.lastTyped + TYPING_PAUSE_MS) {
      if (Date.now() > deadline) return false;
      await delay(this.lastTyped + TYPING_PAUSE_MS - Date.now());
    }
    return true;
  }
}

const activeTab = () => window.tabGroups.activeTabGroup.activeTab;

function shows(tab: Tab | undefined, document: TextDocument): boolean {
  return tab?.input instanceof TabInputText && tab.input.uri.toString() === document.uri.toString();
}

function hasSaveHooks(document: TextDocument): boolean {
  const settings = workspace.getConfiguration(undefined, document);
  const actions = Object.values(settings.get<object | null>("editor.codeActionsOnSave") ?? {});
  return HOOKS.some((name) => settings.get(name)) || actions.some((when) => when !== false && when !== "never");
}

async function saveActive(document: TextDocument): Promise<void> {
  if (shows(activeTab(), document)) await commands.executeCommand("workbench.action.files.saveWithoutFormatting");
}

async function saveInFront(document: TextDocument): Promise<void> {
  const before = activeTab();
  await window.showTextDocument(document, { preserveFocus: true, preview: false });
  await saveActive(document);
  if (before?.input instanceof TabInputText) {
    await window.showTextDocument(before.input.uri, { preserveFocus: true, preview: before.isPreview });
  }
}

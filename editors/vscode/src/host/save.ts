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
      if (document && (await this.saveAsItIs(document))) saved.push(uri);
    }
    return { saved };
  }

  private async saveAsItIs(document: TextDocument): Promise<boolean> {
    if (shows(activeTab(), document)) return saveActive(document);
    if (!hasSaveHooks(document)) return document.save();
    const version = document.version;
    return (await this.typingPauses()) && document.version === version && saveInFront(document);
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

async function saveActive(document: TextDocument): Promise<boolean> {
  if (!shows(activeTab(), document)) return false;
  await commands.executeCommand("workbench.action.files.saveWithoutFormatting");
  return !document.isDirty;
}

async function saveInFront(document: TextDocument): Promise<boolean> {
  const before = activeTab();
  await window.showTextDocument(document, { preserveFocus: true, preview: false });
  const saved = await saveActive(document);
  if (before?.input instanceof TabInputText) {
    await window.showTextDocument(before.input.uri, { preserveFocus: true, preview: before.isPreview });
  }
  return saved;
}

/** What the panel's controls do. */

import { commands, env, Uri, window } from "vscode";
import type { Actions } from "../panel-api";
import type { CodeBlock } from "../protocol";
import { insertAtCursor, openAtLine, workingEditor } from "./documents";
import type { Draft } from "./draft";
import { showError } from "./errors";
import type { Outbox } from "./outbox";
import type { Questions } from "./questions";
import type { Review } from "./review";
import type { Session } from "./session";
import { runBlock } from "./terminal";
import type { TurnReview } from "./turn-review";

export function panelActions(
  session: Session,
  questions: Questions,
  review: Review,
  draft: Draft,
  outbox: Outbox,
  turnReview: TurnReview,
): Omit<Actions, "ready"> {
  async function run(block: CodeBlock): Promise<void> {
    const root = session.status?.workspace;
    if (!root || (block.cutOff && !(await confirmCutOff(block)))) return;
    draft.offerOutput(block.code, await runBlock(block, root));
  }

  return {
    keepText: (field, text) => {
      if (text && !draft.texts[field]) session.warmUp();
      draft.keepText(field, text);
    },
    send: (text, pasted, delivery) => outbox.send(text, pasted, delivery),
    withdraw: (id) => outbox.takeBack(id),
    restored: (id) => draft.noteRestored(id),
    // The panel already says that the server is down; an error for every key would not help.
    complete: (text) => session.complete(text).catch(() => ({})),
    approve: (id, answer) => questions.decide(id, answer),
    toggleHunk: (id, hunkId) => questions.toggleHunk(id, hunkId),
    openDiff: (id, uri) => review.open(id, uri),
    answer: (id, text) => questions.asks.settle(id, { text: text ?? undefined }),
    attachImage: (name, base64) => draft.addImage(name, Buffer.from(base64, "base64")),
    attachUris: (uris) => draft.addFiles(uris.map(droppedFile)),
    attachOffered: (id) => draft.attachOffered(id),
    removeChip: (id) => draft.remove(id),
    toggleActiveFile: () => draft.toggleActiveFile(),
    copy: async (code) => env.clipboard.writeText(code),
    insert: insertAtCursor,
    run,
    openFile: async (uri) => commands.executeCommand("vscode.open", Uri.parse(uri), workingEditor()?.viewColumn),
    findFiles: (names) => session.findFiles(names).catch(() => []),
    openReference: openAtLine,
    reviewFiles: (uri) => turnReview.open(uri ?? undefined),
    keepFiles: (uris) => turnReview.keep(uris),
    takeBackFile: (uri) => turnReview.takeBack(uri),
    showError,
    openFolder: async () => commands.executeCommand("vscode.openFolder"),
    command: async (name) => commands.executeCommand(`agentLs.${name}`),
  };
}

/** A remote window has a scheme of its own for the files of the machine that the extension runs on. */
function droppedFile(text: string): Uri {
  const uri = Uri.parse(text);
  if (uri.scheme === "vscode-remote") return Uri.file(uri.path);
  if (uri.scheme !== "file") throw new Error("Only a saved file can be attached.");
  return uri.with({ fragment: "" });
}

async function confirmCutOff({ code }: CodeBlock): Promise<boolean> {
  const question = "This block was cut off, so its last command may be incomplete.";
  return Boolean(await window.showWarningMessage(question, { modal: true, detail: code }, "Run Anyway"));
}

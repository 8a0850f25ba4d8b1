/** What the panel's controls do. */

import { commands, env, Uri, window } from "vscode";
import type { Actions } from "../panel-api";
import type { CodeBlock } from "../protocol";
import { insertAtCursor, openAtLine, workingEditor } from "./documents";
import type { Draft } from "./draft";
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
    send: (text, pasted) => draft.send(session, text, pasted),
    // The panel already says that the server is down; an error for every key would not help.
    complete: (text) => session.complete(text).catch(() => ({})),
    approve: (id, answer) => questions.decide(id, answer),
    toggleHunk: (id, hunkId) => questions.toggleHunk(id, hunkId),
    openDiff: (id, uri) => review.open(id, uri),
    answer: (id, text) => questions.asks.settle(id, { text: text ?? undefined }),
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
    openFolder: async () => commands.executeCommand("vscode.openFolder"),
    command: async (name) => commands.executeCommand(`agentLs.${name}`),
  };
}

async function confirmCutOff({ code }: CodeBlock): Promise<boolean> {
  const question = "This block was cut off, so its last command may be incomplete.";
  return Boolean(await window.showWarningMessage(question, { modal: true, detail: code }, "Run Anyway"));
}

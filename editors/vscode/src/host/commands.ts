import {
  commands,
  type CommentReply,
  type Disposable,
  env,
  type OutputChannel,
  TabInputCustom,
  Uri,
  window,
  workspace,
} from "vscode";
import type { ChatView } from "./chat-view";
import { workingEditor } from "./documents";
import type { Draft } from "./draft";
import { showError } from "./errors";
import type { Installer } from "./installing";
import { pickConversation, pickMode, pickModel } from "./pickers";
import type { Review } from "./review";
import type { Rewrite } from "./rewrite";
import type { Session } from "./session";
import type { TurnReview } from "./turn-review";

interface Parts {
  session: Session;
  chat: ChatView;
  review: Review;
  rewrite: Rewrite;
  turnReview: TurnReview;
  draft: Draft;
  installer: Installer;
  log: OutputChannel;
}

/** An image is shown by a custom editor, which has no document. */
function fileInFront(): Uri | undefined {
  const shown = window.tabGroups.activeTabGroup.activeTab?.input;
  return shown instanceof TabInputCustom ? shown.uri : workingEditor()?.document.uri;
}

export function registerCommands(parts: Parts): Disposable[] {
  const { session, chat, review, rewrite, turnReview, draft, installer, log } = parts;

  function attachSelection(): Promise<void> {
    const editor = window.activeTextEditor;
    if (!editor || editor.selections.every(({ isEmpty }) => isEmpty)) throw new Error("Select some text first.");
    draft.addSelections(editor);
    return chat.focus();
  }

  /** The explorer gives the clicked file and all selected ones, an editor only its own, the palette nothing. */
  async function attachFile(clicked: unknown, selected: unknown): Promise<void> {
    const given: unknown[] = Array.isArray(selected) ? selected : [clicked ?? fileInFront()];
    const files = given.filter((uri) => uri instanceof Uri).filter(({ scheme }) => scheme === "file");
    if (!files.length) throw new Error("Open a saved file first.");
    await draft.addFiles(files);
    await chat.focus();
  }

  async function chooseFiles(): Promise<void> {
    const defaultUri = workspace.workspaceFolders?.[0]?.uri;
    const files = await window.showOpenDialog({ defaultUri, canSelectMany: true, openLabel: "Attach" });
    if (files) await attachFile(undefined, files);
  }

  const handlers: Record<string, (...args: unknown[]) => unknown> = {
    focusChat: () => chat.focus(),
    newConversation: () => chat.focus().then(() => session.interruptWith("/new")),
    resumeConversation: () => pickConversation(session),
    pickModel: () => pickModel(session),
    pickMode: () => pickMode(session),
    attachSelection,
    attachFile,
    chooseFiles,
    stopTurn: () => session.cancel("turn"),
    stopTool: () => session.cancel("tool"),
    acceptChange: () => review.decide("allow"),
    denyChange: () => review.decide("deny"),
    toggleHunk: () => review.toggleHunkAtCursor(),
    showChange: () => review.focus(),
    rewrite: () => rewrite.start(),
    sendInstruction: (reply) => rewrite.box.submit(reply as CommentReply),
    cancelInstruction: () => rewrite.box.close(),
    acceptRewrite: () => rewrite.decide("allow"),
    rejectRewrite: () => rewrite.cancel(),
    refineRewrite: () => rewrite.start(),
    reviewTurn: () => turnReview.open(),
    keepFile: async () => {
      const uri = await turnReview.chosen("Keep which file?");
      if (uri) await turnReview.keep([uri]);
    },
    takeBackFile: async () => {
      const uri = await turnReview.chosen("Take back which file?");
      if (uri) await turnReview.takeBack(uri);
    },
    installServer: () => installer.install().then(() => session.restart()),
    restart: () => session.restart(),
    showLog: () => log.show(true),
    // In a remote window, the server's settings are those of the machine that it runs on.
    openSettings: () =>
      commands.executeCommand(`workbench.action.open${env.remoteName ? "Remote" : ""}Settings`, { query: "agentLs." }),
  };
  return Object.entries(handlers).map(([name, handler]) =>
    commands.registerCommand(`agentLs.${name}`, async (...args: unknown[]) => {
      try {
        await handler(...args);
      } catch (error) {
        showError(error);
      }
    }),
  );
}

import { commands, type ExtensionContext, window, workspace } from "vscode";
import { panelActions } from "./actions";
import { CHAT_VIEW, ChatView } from "./chat-view";
import { Checkers } from "./checkers";
import { askAboutCode } from "./code";
import { registerCommands } from "./commands";
import { Diagnostics } from "./diagnostics";
import { loadTabs } from "./documents";
import { Draft } from "./draft";
import { showError } from "./errors";
import { ImageStore } from "./image-store";
import { Installer } from "./installing";
import { Outbox } from "./outbox";
import { Questions } from "./questions";
import { Review } from "./review";
import { Rewrite } from "./rewrite";
import { Saver } from "./save";
import type { RequestHandlers } from "./server";
import { Session } from "./session";
import { needsRestart, opensDiffs } from "./settings";
import { showStatusBar } from "./status-bar";
import { TurnReview } from "./turn-review";

let active: Session | undefined;

export function activate(context: ExtensionContext): void {
  const { extensionUri, globalStorageUri, subscriptions, workspaceState } = context;
  const log = window.createOutputChannel("agent-ls");
  const questions = new Questions();
  const draft = new Draft(workspaceState, new ImageStore(globalStorageUri));
  const review = new Review(questions, draft);
  const installer = new Installer(extensionUri.fsPath, globalStorageUri.fsPath, log);
  const saver = new Saver();
  const checkers = new Checkers();
  const diagnostics = new Diagnostics(checkers);

  const handlers: RequestHandlers = {
    "agent/approve": (params, token) => {
      const answer = questions.approvals.add(params.approvalId, { params, skippedHunks: [] }, token);
      if (!rewrite.owns(params.turnId)) {
        chat.reveal();
        if (opensDiffs()) review.offer(params).catch(showError);
      }
      return answer.finally(() => {
        draft.keepText(params.approvalId, "");
        return loadTabs();
      });
    },
    "agent/ask": (params, token) => {
      chat.reveal();
      return questions.asks.add(params.askId, params, token).finally(() => draft.keepText(params.askId, ""));
    },
    "agent/save": (params) => saver.save(params),
    "agent/diagnostics": (params) => diagnostics.report(params),
    "agent/code": (params, token) => askAboutCode(params, checkers, token),
  };
  const session = new Session(handlers, workspaceState, log, installer);
  const rewrite = new Rewrite(session, questions);
  const turnReview = new TurnReview(session, workspaceState);
  const outbox = new Outbox(session, draft, workspaceState);
  const actions = panelActions(session, questions, review, draft, outbox, turnReview);
  const chat = new ChatView(extensionUri, session, questions, draft, turnReview, actions);

  subscriptions.push(
    log,
    review,
    rewrite,
    turnReview,
    draft,
    saver,
    checkers,
    diagnostics,
    showStatusBar(session, questions),
    window.registerWebviewViewProvider(CHAT_VIEW, chat, { webviewOptions: { retainContextWhenHidden: true } }),
    ...registerCommands({ session, chat, review, rewrite, turnReview, draft, installer, log }),
    session.onDidAppend(({ event, turnId }) => {
      if (event.type === "turn_started" && !rewrite.owns(turnId)) chat.reveal();
      if (event.type === "approval_resolved") questions.approvals.settle(event.approvalId);
      if (event.type === "ask_resolved") questions.asks.settle(event.askId);
    }),
    session.onDidChange(() => {
      if (session.connection.state !== "ready") questions.clear();
      if (session.connection.state === "down" && !chat.visible) void offerRemedy(session.connection);
    }),
    workspace.onDidChangeConfiguration((change) => {
      if (needsRestart(change)) void applySettings(session);
    }),
    workspace.onDidChangeWorkspaceFolders(() => {
      if (session.connection.state === "noFolder" || !workspace.workspaceFolders?.length) void session.restart();
    }),
  );
  active = session;
  void session.restart();
}

export async function deactivate(): Promise<void> {
  await active?.stop();
}

async function offerRemedy({ problem, canInstall }: { problem: string; canInstall?: boolean }): Promise<void> {
  const remedies = [
    canInstall
      ? { title: "Install", command: "agentLs.installServer" }
      : { title: "Restart", command: "agentLs.restart" },
    { title: "Open Settings", command: "agentLs.openSettings" },
    { title: "Show Log", command: "agentLs.showLog" },
  ];
  const picked = await window.showErrorMessage(`agent-ls: ${problem}`, ...remedies);
  if (picked) await commands.executeCommand(picked.command);
}

/** A restart ends the turn and forgets the session's grants, so a working server waits for the user's word. */
async function applySettings(session: Session): Promise<void> {
  const working = session.connection.state === "ready";
  if (
    !working ||
    (await window.showInformationMessage("agent-ls: Restart the server to use the new settings.", "Restart"))
  ) {
    await session.restart();
  }
}

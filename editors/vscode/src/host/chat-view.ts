/** The side bar's webview: it feeds the panel, and carries out what the panel asks for. */

import { randomUUID } from "node:crypto";
import { commands, Uri, type Webview, type WebviewView, type WebviewViewProvider } from "vscode";
import type { Actions, PanelState, ToHost, ToPanel } from "../panel-api";
import type { Entry } from "../protocol";
import type { Draft } from "./draft";
import { showError } from "./errors";
import type { Questions } from "./questions";
import type { Session } from "./session";
import type { TurnReview } from "./turn-review";

export const CHAT_VIEW = "agentLs.chat";
const BATCH_MS = 30;

export class ChatView implements WebviewViewProvider {
  private view: WebviewView | undefined;
  private loaded = false;
  private wantsFocus = false;
  private batch: Entry[] = [];
  private readonly actions: Actions;

  constructor(
    private readonly extension: Uri,
    private readonly session: Session,
    private readonly questions: Questions,
    private readonly draft: Draft,
    private readonly turnReview: TurnReview,
    actions: Omit<Actions, "ready">,
  ) {
    this.actions = { ...actions, ready: () => this.drawEverything() };
    session.onDidAppend((entry) => this.queue(entry));
    session.onDidReplace(() => this.replaceEntries());
    session.onDidChange(() => this.update(this.sessionState()));
    questions.onDidChange(() => this.update(this.questionState()));
    draft.onDidChange(() => this.update(draft.state));
    turnReview.onDidChange(() => this.update({ changes: turnReview.files }));
  }

  get visible(): boolean {
    return this.view?.visible ?? false;
  }

  resolveWebviewView(view: WebviewView): void {
    const assets = Uri.joinPath(this.extension, "dist");
    this.view = view;
    this.loaded = false;
    view.webview.options = {
      enableScripts: true,
      enableForms: false,
      localResourceRoots: [assets, this.draft.images.folder],
    };
    view.webview.onDidReceiveMessage((message: ToHost) => this.perform(message));
    view.webview.html = page(view.webview, assets);
    view.onDidDispose(() => {
      if (this.view === view) [this.view, this.loaded] = [undefined, false];
    });
  }

  /** Leaves the keyboard where it is. It does not go by `visible`, which lags behind the workbench. */
  reveal(): void {
    if (!this.view) void commands.executeCommand(`${CHAT_VIEW}.focus`, { preserveFocus: true });
    else this.view.show(true);
  }

  /** The panel takes the keyboard itself, because VS Code may leave it in the frame around the page. */
  async focus(): Promise<void> {
    await commands.executeCommand(`${CHAT_VIEW}.focus`);
    this.wantsFocus = !this.loaded;
    this.post({ type: "focus" });
  }

  private async perform({ id, action, args }: ToHost): Promise<void> {
    try {
      const result = await (this.actions[action] as (...args: unknown[]) => unknown)(...args);
      this.post({ type: "reply", id, failed: false, result });
    } catch (error) {
      showError(error);
      this.post({ type: "reply", id, failed: true });
    }
  }

  private drawEverything(): Record<string, string> {
    this.loaded = true;
    this.replaceEntries();
    this.update({
      ...this.sessionState(),
      ...this.questionState(),
      ...this.draft.state,
      changes: this.turnReview.files,
      imageFolder: this.view?.webview.asWebviewUri(this.draft.images.folder).toString(),
    });
    if (this.wantsFocus) this.post({ type: "focus" });
    this.wantsFocus = false;
    return this.draft.texts;
  }

  private sessionState(): Partial<PanelState> {
    const { connection, status, running } = this.session;
    return { connection, status, running };
  }

  private questionState(): Partial<PanelState> {
    return { approvals: this.questions.approvals.all, asks: this.questions.asks.all };
  }

  private replaceEntries(): void {
    this.batch = [];
    this.post({ type: "entries", entries: this.session.entries, replace: true });
  }

  /** A fast model would otherwise have the reply parsed again for every token. */
  private queue(entry: Entry): void {
    if (this.batch.push(entry) === 1) setTimeout(() => this.flush(), BATCH_MS);
  }

  private flush(): void {
    if (this.batch.length) this.post({ type: "entries", entries: this.batch.splice(0), replace: false });
  }

  private update(state: Partial<PanelState>): void {
    this.flush();
    this.post({ type: "state", state });
  }

  private post(message: ToPanel): void {
    if (this.loaded) void this.view?.webview.postMessage(message);
  }
}

function page(webview: Webview, assets: Uri): string {
  const nonce = randomUUID();
  const asset = (name: string) => webview.asWebviewUri(Uri.joinPath(assets, name)).toString();
  const policy = [
    "default-src 'none'",
    "base-uri 'none'",
    "form-action 'none'",
    `script-src 'nonce-${nonce}'`,
    `style-src ${webview.cspSource}`,
    `font-src ${webview.cspSource}`,
    `img-src ${webview.cspSource}`,
  ];
  return `<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy" content="${policy.join("; ")}">
    <link rel="stylesheet" href="${asset("panel.css")}">
    <title>agent-ls</title>
  </head>
  <body><div id="panel"></div><script nonce="${nonce}" src="${asset("panel.js")}"></script></body>
</html>`;
}

/** The window's one session. It outlives the server, so that a restart carries the conversation on. */

import { EventEmitter, type Memento, type OutputChannel, workspace } from "vscode";
import type { Connection } from "../panel-api";
import type {
  CompleteResult,
  Entry,
  EventParams,
  PromptParams,
  PromptResult,
  ReviewedFile,
  RewriteParams,
  SessionInfo,
  Snapshot,
  Status,
} from "../protocol";
import { loadTabs } from "./documents";
import { messageOf, showError } from "./errors";
import { type Installer, NotInstalled } from "./installing";
import { type RequestHandlers, Server } from "./server";
import { modelSettings } from "./settings";

const LAST_CONVERSATION = "lastConversation";
const SWITCHED_MODEL = "switchedModel";

type Place = Pick<RewriteParams, "uri" | "range">;

export class Session {
  connection: Connection = { state: "starting" };
  status: Status | null = null;
  /** The latest snapshot's entries and all since, from which a new panel is drawn. */
  entries: Entry[] = [];
  /** What waits for a turn may count on work that is then not done, so it must be taken back first. */
  beforeInterrupting = () => Promise.resolve();

  private readonly changed = new EventEmitter<void>();
  private readonly appended = new EventEmitter<Entry>();
  private readonly replaced = new EventEmitter<void>();
  readonly onDidChange = this.changed.event;
  readonly onDidAppend = this.appended.event;
  readonly onDidReplace = this.replaced.event;

  private server: Server | undefined;
  private id = "";
  private settingsAtStart = "";
  private readonly openTurns = new Set<string | undefined>();
  private starting = Promise.resolve();

  constructor(
    private readonly handlers: RequestHandlers,
    private readonly memory: Memento,
    private readonly log: OutputChannel,
    private readonly installer: Installer,
  ) {}

  get running(): boolean {
    return this.openTurns.size > 0;
  }

  restart(): Promise<void> {
    // A server that hangs in its start must not hold up the next one.
    const stopped = this.stop();
    this.starting = Promise.all([this.starting, stopped]).then(() => this.start());
    return this.starting;
  }

  async stop(): Promise<void> {
    const server = this.server;
    this.disconnect({ state: "starting" });
    await server?.stop();
  }

  async prompt(message: Omit<PromptParams, "sessionId">): Promise<PromptResult> {
    const server = await this.connected();
    await loadTabs();
    return server.request("agent/prompt", { sessionId: this.id, ...message });
  }

  async interruptWith(command: string): Promise<void> {
    await this.beforeInterrupting();
    await this.prompt({ text: command, delivery: "interrupt" });
  }

  /** It gives nothing if the message no longer waits. */
  async withdraw(id: string): Promise<PromptParams[]> {
    const server = await this.connected();
    return (await server.request("agent/withdraw", { sessionId: this.id, id })).messages;
  }

  /** The place is read at the last moment, because the user may type while the server starts. */
  async rewrite(place: () => Place, instruction: string): Promise<string> {
    await this.beforeInterrupting();
    const server = await this.connected();
    return (await server.request("agent/rewrite", { sessionId: this.id, ...place(), instruction })).turnId;
  }

  async review(turnId: string): Promise<ReviewedFile[]> {
    const server = await this.connected();
    return (await server.request("agent/review", { sessionId: this.id, turnId })).files;
  }

  async takeBack(turnId: string, uri: string): Promise<void> {
    const server = await this.connected();
    await loadTabs();
    await server.request("agent/takeBack", { sessionId: this.id, turnId, uri });
  }

  async findFiles(names: string[]): Promise<string[][]> {
    const server = await this.connected();
    return (await server.request("agent/findFiles", { sessionId: this.id, names })).files;
  }

  async cancel(scope: "turn" | "tool"): Promise<void> {
    if (this.connection.state !== "ready") return;
    if (scope === "turn") await this.beforeInterrupting();
    await this.server?.request("agent/cancel", { sessionId: this.id, scope });
  }

  async complete(text: string): Promise<CompleteResult> {
    const server = await this.connected();
    return server.request("agent/complete", { sessionId: this.id, text });
  }

  /** A local model gets ready while the user types. If that fails, their prompt will say why. */
  warmUp(place?: Place): void {
    if (!this.running) this.server?.request("agent/warmUp", { sessionId: this.id, ...place }).catch(() => undefined);
  }

  async list(): Promise<SessionInfo[]> {
    const server = await this.connected();
    return (await server.request("agent/session/list", {})).sessions;
  }

  private async connected(): Promise<Server> {
    await this.starting;
    if (this.server) return this.server;
    throw new Error(this.connection.state === "down" ? this.connection.problem : "Open a folder first.");
  }

  private async start(): Promise<void> {
    if (this.server) await this.stop();
    if (!workspace.workspaceFolders?.length) {
      this.disconnect({ state: "noFolder" });
      return;
    }
    let server: Server | undefined;
    try {
      server = this.server = await Server.spawn(this.installer, this.log, () => this.beforeInterrupting());
      await server.initialize(this.handlers, (params) => this.receive(params));
      this.adopt(await this.withSwitchedModel(server, await this.reopen(server)));
      void this.watch(server);
    } catch (error) {
      const superseded = server !== undefined && server !== this.server;
      await server?.stop();
      const canInstall = error instanceof NotInstalled;
      if (!superseded)
        this.disconnect({ state: "down", problem: messageOf(error), details: server?.stderr, canInstall });
    }
  }

  private async reopen(server: Server): Promise<Snapshot> {
    const last = this.status?.conversationId ?? this.memory.get<string>(LAST_CONVERSATION);
    try {
      if (last) return await server.request("agent/session/load", { sessionId: last });
    } catch (error) {
      this.log.appendLine(`Conversation ${String(last)} was not resumed: ${messageOf(error)}`);
      // One with no question in it was never stored, and nobody misses it.
      if (this.entries.some(({ event }) => event.type === "user_message")) showError(error);
    }
    return server.request("agent/session/new", {});
  }

  /** A new process starts on the configured model. The user's switch holds until they change those settings. */
  private async withSwitchedModel(server: Server, snapshot: Snapshot): Promise<Snapshot> {
    const switched = this.memory.get<{ name?: string; settings: string }>(SWITCHED_MODEL);
    this.settingsAtStart = modelSettings();
    if (!switched?.name || switched.settings !== this.settingsAtStart) return snapshot;
    try {
      const status = await server.request("agent/useModel", { sessionId: snapshot.sessionId, name: switched.name });
      return { ...snapshot, status };
    } catch (error) {
      showError(`The model is the configured one again, because ${switched.name} cannot be used. ${messageOf(error)}`);
      return snapshot;
    }
  }

  private async watch(server: Server): Promise<void> {
    const how = await server.exited;
    if (server !== this.server) return;
    const problem = `The server stopped (${how}). Restart it to carry on with this conversation.`;
    this.disconnect({ state: "down", problem, details: server.stderr });
  }

  private disconnect(connection: Connection): void {
    this.server = undefined;
    this.connection = connection;
    if (this.status) this.status = { ...this.status, waiting: undefined };
    const seq = this.entries.at(-1)?.seq ?? 0;
    for (const turnId of this.openTurns) {
      this.append({ seq, turnId, event: { type: "turn_ended", stopReason: "cancelled" } });
    }
    this.openTurns.clear();
    this.changed.fire();
  }

  private adopt(snapshot: Snapshot): void {
    this.id = snapshot.sessionId;
    this.entries = snapshot.events;
    this.connection = { state: "ready" };
    this.openTurns.clear();
    if (snapshot.runningTurnId) this.openTurns.add(snapshot.runningTurnId);
    this.replaced.fire();
    this.setStatus(snapshot.status);
  }

  private receive({ sessionId, ...entry }: EventParams): void {
    if (sessionId !== this.id || !this.server) return;
    const { event, turnId } = entry;
    if (event.type === "status") {
      this.setStatus(event);
    } else if (event.type === "conversation_changed") {
      this.server
        .request("agent/session/load", { sessionId: event.conversationId })
        .then((snapshot) => this.adopt(snapshot), showError);
    } else {
      this.append(entry);
      // VS Code lets go of a document that nobody has looked at for some minutes.
      if (event.type === "reply_ended") void loadTabs();
      if (event.type === "turn_started") this.openTurns.add(turnId);
      if (event.type === "turn_ended") this.openTurns.delete(turnId);
      if (event.type === "turn_started" || event.type === "turn_ended") this.changed.fire();
    }
  }

  private append(entry: Entry): void {
    this.entries.push(entry);
    this.appended.fire(entry);
  }

  private setStatus(status: Status): void {
    if (status.conversationId !== this.status?.conversationId) {
      void this.memory.update(LAST_CONVERSATION, status.conversationId);
    }
    if (!this.status || status.switchedModel !== this.status.switchedModel) {
      void this.memory.update(SWITCHED_MODEL, { name: status.switchedModel, settings: this.settingsAtStart });
    }
    this.status = status;
    this.changed.fire();
  }
}

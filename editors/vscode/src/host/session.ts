/** The window's one session. It outlives the server, so that a restart carries the conversation on. */

import { EventEmitter, type Memento, type OutputChannel, workspace } from "vscode";
import type { Connection } from "../panel-api";
import type {
  CompleteResult,
  Entry,
  EventParams,
  PromptParams,
  PromptResult,
  SessionInfo,
  Snapshot,
  Status,
} from "../protocol";
import { messageOf, showError } from "./errors";
import { type RequestHandlers, Server } from "./server";

const LAST_CONVERSATION = "lastConversation";

export class Session {
  connection: Connection = { state: "starting" };
  status: Status | null = null;
  /** The latest snapshot's entries and all since, from which a new panel is drawn. */
  entries: Entry[] = [];

  private readonly changed = new EventEmitter<void>();
  private readonly appended = new EventEmitter<Entry>();
  private readonly replaced = new EventEmitter<void>();
  readonly onDidChange = this.changed.event;
  readonly onDidAppend = this.appended.event;
  readonly onDidReplace = this.replaced.event;

  private server: Server | undefined;
  private id = "";
  private readonly openTurns = new Set<string | undefined>();
  private starting = Promise.resolve();

  constructor(
    private readonly handlers: RequestHandlers,
    private readonly memory: Memento,
    private readonly log: OutputChannel,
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

  async prompt(
    text: string,
    attachments: PromptParams["attachments"] = [],
    pasted: string[] = [],
  ): Promise<PromptResult> {
    const server = await this.connected();
    return server.request("agent/prompt", { sessionId: this.id, text, attachments, pasted });
  }

  async cancel(scope: "turn" | "tool"): Promise<void> {
    if (this.running) await this.server?.request("agent/cancel", { sessionId: this.id, scope });
  }

  async complete(text: string): Promise<CompleteResult> {
    const server = await this.connected();
    return server.request("agent/complete", { sessionId: this.id, text });
  }

  /** A local model gets ready while the user types. If that fails, their prompt will say why. */
  warmUp(): void {
    if (!this.running) this.server?.request("agent/warmUp", { sessionId: this.id }).catch(() => undefined);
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
      server = this.server = await Server.spawn(this.log);
      await server.initialize(this.handlers, (params) => this.receive(params));
      this.adopt(await this.reopen(server));
      void this.watch(server);
    } catch (error) {
      const superseded = server !== undefined && server !== this.server;
      await server?.stop();
      if (!superseded) this.disconnect({ state: "down", problem: messageOf(error), details: server?.stderr });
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

  private async watch(server: Server): Promise<void> {
    const how = await server.exited;
    if (server !== this.server) return;
    const problem = `The server stopped (${how}). Restart it to carry on with this conversation.`;
    this.disconnect({ state: "down", problem, details: server.stderr });
  }

  private disconnect(connection: Connection): void {
    this.server = undefined;
    this.connection = connection;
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
    this.status = status;
    this.changed.fire();
  }
}

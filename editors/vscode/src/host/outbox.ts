/** Sends the user's messages, and holds each until the conversation has it. One that never gets there is given back. */

import type { Memento } from "vscode";
import type { Delivery } from "../panel-api";
import type { Entry } from "../protocol";
import type { Draft, Message } from "./draft";
import type { Session } from "./session";

interface Held extends Message {
  /** The turn that has begun with it, or that it has steered. */
  turnId?: string;
}

export class Outbox {
  private lastRequest: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly session: Session,
    private readonly draft: Draft,
    private readonly memory: Memento,
  ) {
    this.giveBack(this.held); // Their server ended with the last window.
    session.beforeInterrupting = () => this.takeBackAll();
    session.onDidAppend((entry) => {
      if (session.connection.state === "ready") this.hear(entry);
    });
    session.onDidChange(() => {
      if (session.connection.state !== "ready") this.giveBack(this.held);
    });
  }

  private get held(): Held[] {
    return this.memory.get("outbox", []);
  }

  private set held(messages: Held[]) {
    void this.memory.update("outbox", messages);
  }

  /** The chips stay if sending fails, and wait through a command for the next question. */
  send(text: string, pasted: string[], delivery: Delivery): Promise<void> {
    return this.inOrder(async () => {
      const attached = this.draft.attached;
      const attachments = await this.draft.attachmentsFor(attached);
      const result = await this.session.prompt({ text, attachments, pasted, delivery });
      const items = result.attachmentsUnused ? [] : attached;
      this.held = [...this.held, { id: result.waitingId ?? result.turnId, text, pasted, items }];
      this.draft.noteSent(text, items);
      if (this.session.connection.state !== "ready") this.giveBack(this.held); // A restart has begun meanwhile.
    });
  }

  takeBack(id: string): Promise<void> {
    return this.inOrder(() => this.withdraw([id]));
  }

  /** A model that was picked during the turn is not among them, so that switch still happens. */
  private takeBackAll(): Promise<void> {
    return this.inOrder(() => this.withdraw(this.held.filter(({ turnId }) => !turnId).map(({ id }) => id)));
  }

  private async withdraw(ids: string[]): Promise<void> {
    const messages = await Promise.all(
      ids.map(async (id) => {
        const own = this.held.find((message) => message.id === id);
        const withdrawn = await this.session.withdraw(id);
        return withdrawn.map(({ text }) => own ?? { id, text, pasted: [], items: [] });
      }),
    );
    this.giveBack(messages.flat());
  }

  /** An image takes a while to send, and neither the next message nor a stop may overtake it. */
  private inOrder(request: () => Promise<void>): Promise<void> {
    const done = this.lastRequest.then(request);
    this.lastRequest = done.catch(() => undefined);
    return done;
  }

  private hear({ event, turnId }: Entry): void {
    const begun = () => this.held.filter((message) => turnId && message.turnId === turnId);
    switch (event.type) {
      case "turn_started":
        this.begin(turnId, ({ id }) => id === turnId);
        if (event.command) this.forget(begun());
        break;
      case "steered": {
        this.giveBack(begun());
        // The event does not say which message it is, but the status before it has dropped that one.
        const waiting = this.session.status?.waiting?.map(({ id }) => id) ?? [];
        this.begin(turnId, ({ id }) => !waiting.includes(id));
        break;
      }
      case "user_message":
        this.forget(begun());
        break;
      case "reply_ended":
      case "turn_ended":
        // The server has refused these: the model cannot see their image, or a hook has objected.
        this.giveBack(begun());
        break;
    }
  }

  private begin(turnId: string | undefined, isDue: (message: Held) => boolean): void {
    const due = this.held.find((message) => !message.turnId && isDue(message));
    if (due) this.held = this.held.map((message) => (message.id === due.id ? { ...message, turnId } : message));
  }

  private forget(messages: Message[]): void {
    this.release(messages);
    this.draft.discard(messages.flatMap(({ items }) => items));
  }

  private giveBack(messages: Message[]): void {
    this.release(messages);
    if (messages.length) this.draft.takeBack(messages);
  }

  private release(messages: Message[]): void {
    if (messages.length) this.held = this.held.filter((held) => !messages.some(({ id }) => id === held.id));
  }
}

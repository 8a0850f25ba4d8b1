/** Folds a conversation's events into the items that the chat draws. A changed item is a new object. */

import type { CodeBlock, Entry, Notice, ToolCancelled, ToolResult, TurnStarted } from "../protocol";

export interface ToolItem {
  kind: "tool";
  summary: string;
  arguments?: Record<string, unknown>;
  output: string;
  outcome?: ToolResult | ToolCancelled;
}

type Content =
  | { kind: "prompt"; started: TurnStarted }
  | { kind: "reply"; text: string; blocks: CodeBlock[] }
  | { kind: "reasoning"; text: string }
  | { kind: "notice"; notice: Notice }
  | { kind: "ending"; text: string }
  | ToolItem;

export type Item = Content & {
  /** Of the last event that added to it. */
  seq: number;
  turnId: string | undefined;
  /** More of it may come. */
  open: boolean;
  takenBack?: boolean;
};

const LIVE_OUTPUT_KEPT = 20_000;
const ENDINGS: Partial<Record<string, string>> = { cancelled: "Stopped", refusal: "The model declined to answer" };

export class Items {
  readonly all: Item[] = [];
  private readonly turnStarts = new Map<string | undefined, number>();

  add(entry: Entry): void {
    const { event, turnId } = entry;
    switch (event.type) {
      case "turn_started":
        this.turnStarts.set(turnId, entry.seq);
        if (event.text || event.attachments?.length) this.push(entry, { kind: "prompt", started: event });
        break;
      case "reasoning_delta":
        if (!this.amend(entry, "reasoning", ({ text }) => ({ text: text + event.text }))) {
          this.push(entry, { kind: "reasoning", text: event.text }, true);
        }
        break;
      case "text_delta":
        this.amend(entry, "reasoning", () => ({ open: false }));
        if (!this.amend(entry, "reply", ({ text }) => ({ text: text + event.text }))) {
          this.push(entry, { kind: "reply", text: event.text, blocks: [] }, true);
        }
        break;
      case "code_blocks":
        this.amend(entry, "reply", () => ({ blocks: event.blocks, open: false }));
        break;
      case "reply_ended":
        this.close(turnId);
        break;
      case "tool_started":
        this.push(entry, { kind: "tool", summary: event.summary, arguments: event.arguments, output: "" }, true);
        break;
      case "tool_output":
        this.amend(entry, "tool", ({ output }) => ({ output: (output + event.text).slice(-LIVE_OUTPUT_KEPT) }));
        break;
      case "tool_result":
      case "tool_cancelled":
        if (!this.amend(entry, "tool", () => ({ outcome: event, open: false }))) {
          const summary = event.type === "tool_cancelled" ? event.summary : event.tool;
          this.push(entry, { kind: "tool", summary, output: "", outcome: event });
        }
        break;
      case "notice":
        this.push(entry, { kind: "notice", notice: event });
        break;
      case "phase_changed": {
        const level = event.phase === "blocked" ? "warning" : "info";
        this.push(entry, { kind: "notice", notice: { type: "notice", level, text: `◆ ${event.text}` } });
        break;
      }
      case "ask_resolved": {
        const text = `${event.markdown ?? ""}\n\n> ${event.answer ?? "No answer."}`;
        if (event.markdown) this.push(entry, { kind: "reply", text, blocks: [] });
        break;
      }
      case "rewound":
        this.takeBack(event.toSeq, this.turnStarts.get(turnId) ?? entry.seq);
        break;
      case "turn_ended": {
        const text = ENDINGS[event.stopReason];
        this.close(turnId);
        if (text) this.push(entry, { kind: "ending", text });
        break;
      }
    }
  }

  private push({ seq, turnId }: Entry, content: Content, open = false): void {
    this.all.push({ ...content, seq, turnId, open });
  }

  /** Changes the turn's open item of this kind, if there is one. A turn runs its calls one at a time. */
  private amend<K extends Item["kind"]>(
    { seq, turnId }: Entry,
    kind: K,
    change: (item: Item & { kind: K }) => Partial<Item & { kind: K }>,
  ): boolean {
    const index = this.all.findLastIndex((item) => item.open && item.kind === kind && item.turnId === turnId);
    const item = this.all[index] as (Item & { kind: K }) | undefined;
    if (item) this.all[index] = Object.assign({}, item, change(item), { seq });
    return item !== undefined;
  }

  private close(turnId: string | undefined): void {
    this.all.forEach((item, index) => {
      if (item.open && item.turnId === turnId) this.all[index] = { ...item, open: false };
    });
  }

  private takeBack(from: number, until: number): void {
    this.all.forEach((item, index) => {
      if (item.seq >= from && item.seq < until) this.all[index] = { ...item, takenBack: true };
    });
  }
}

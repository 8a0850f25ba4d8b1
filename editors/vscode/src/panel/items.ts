/** Folds a conversation's events into the items that the chat draws. A changed item is a new object. */

import type {
  CodeBlock,
  Entry,
  Notice,
  Steered,
  ToolCancelled,
  ToolResult,
  ToolStarted,
  TurnStarted,
  Usage,
} from "../protocol";

export interface ToolItem {
  kind: "tool";
  summary: string;
  callKind?: ToolStarted["kind"];
  arguments?: Record<string, unknown>;
  output: string;
  outcome?: ToolResult | ToolCancelled;
}

type Content =
  | { kind: "prompt"; started: TurnStarted | Steered }
  | { kind: "reply"; text: string; blocks: CodeBlock[] }
  | { kind: "reasoning"; text: string }
  | { kind: "notice"; notice: Notice }
  | { kind: "ending"; text: string }
  | ToolItem;

export type Item = Content & {
  /** The id is the same live and in a snapshot. */
  id: string;
  /** This is the `seq` of the last event that added to the item. */
  seq: number;
  turnId: string | undefined;
  /** More of it may come. */
  open: boolean;
  takenBack?: boolean;
  /** The last item of a turn has what the whole turn has used. */
  turnUsage?: Usage;
};

const LIVE_OUTPUT_KEPT = 20_000;
const ENDINGS: Partial<Record<string, string>> = { cancelled: "Stopped.", refusal: "The model refused." };

export class Items {
  readonly all: Item[] = [];
  /** Each turn has a slot for its reply, one for its reasoning, and one for each running call. It holds an index. */
  private readonly turns = new Map<string | undefined, { count: number; slots: Map<string, number> }>();

  add(entry: Entry): void {
    const { event, turnId } = entry;
    switch (event.type) {
      case "turn_started":
      case "steered":
        if (event.text || event.attachments?.length) this.push(entry, { kind: "prompt", started: event });
        break;
      case "reasoning_delta":
        this.open(entry, "reasoning", { kind: "reasoning", text: "" });
        this.amend<"reasoning">(entry, "reasoning", ({ text }) => ({ text: text + event.text }));
        break;
      case "text_delta":
        this.close(entry, "reasoning");
        this.open(entry, "reply", { kind: "reply", text: "", blocks: [] });
        this.amend<"reply">(entry, "reply", ({ text }) => ({ text: text + event.text }));
        break;
      case "code_blocks":
        this.amend<"reply">(entry, "reply", () => ({ blocks: event.blocks }));
        this.close(entry, "reply");
        break;
      case "reply_ended":
        this.close(entry, "reasoning", "reply");
        break;
      case "tool_started": {
        const { callId, summary, kind: callKind } = event;
        this.open(entry, `call ${callId}`, { kind: "tool", summary, callKind, arguments: event.arguments, output: "" });
        break;
      }
      case "tool_output":
        this.amend<"tool">(entry, `call ${event.callId}`, ({ output }) => ({
          output: (output + event.text).slice(-LIVE_OUTPUT_KEPT),
        }));
        break;
      case "tool_result":
      case "tool_cancelled": {
        const slot = `call ${event.callId}`;
        const summary = event.type === "tool_cancelled" ? event.summary : event.tool;
        this.open(entry, slot, { kind: "tool", summary, output: "" });
        this.amend<"tool">(entry, slot, () => ({ outcome: event }));
        this.close(entry, slot);
        break;
      }
      case "notice":
        this.push(entry, { kind: "notice", notice: event });
        break;
      case "phase_changed": {
        const level = event.phase === "blocked" ? "warning" : "info";
        this.push(entry, { kind: "notice", notice: { type: "notice", level, text: `◆ ${event.text}` } });
        break;
      }
      case "ask_resolved": {
        const text = `${event.markdown ?? ""}\n\n> ${event.answer?.length ? event.answer : "No answer."}`;
        if (event.markdown) this.push(entry, { kind: "reply", text, blocks: [] });
        break;
      }
      case "rewound":
        this.all.forEach((item, index) => {
          if (item.seq >= event.toSeq && item.turnId !== turnId) this.all[index] = { ...item, takenBack: true };
        });
        break;
      case "turn_ended": {
        const text = ENDINGS[event.stopReason];
        this.close(entry, ...this.turnOf(entry).slots.keys());
        if (event.changes)
          this.push(entry, { kind: "notice", notice: { type: "notice", level: "info", text: event.changes.text } });
        if (text) this.push(entry, { kind: "ending", text });
        if (event.usage) this.noteUsage(entry, event.usage);
        break;
      }
    }
  }

  private noteUsage({ turnId }: Entry, turnUsage: Usage): void {
    const index = this.all.findLastIndex((item) => item.turnId === turnId);
    const last = this.all[index];
    if (last) this.all[index] = { ...last, turnUsage };
  }

  private turnOf({ turnId }: Entry) {
    const turn = this.turns.get(turnId) ?? { count: 0, slots: new Map<string, number>() };
    this.turns.set(turnId, turn);
    return turn;
  }

  private push(entry: Entry, content: Content, open = false): void {
    // The id is not made from `seq`, because joined deltas have only that of the last one.
    const id = `${entry.turnId ?? ""}/${++this.turnOf(entry).count}`;
    this.all.push({ ...content, id, seq: entry.seq, turnId: entry.turnId, open });
  }

  /** Begins an item in the slot, unless it holds one already. */
  private open(entry: Entry, slot: string, content: Content): void {
    const { slots } = this.turnOf(entry);
    if (slots.has(slot)) return;
    slots.set(slot, this.all.length);
    this.push(entry, content, true);
  }

  private amend<K extends Item["kind"]>(
    entry: Entry,
    slot: string,
    change: (item: Item & { kind: K }) => Partial<Item & { kind: K }>,
  ): void {
    const index = this.turnOf(entry).slots.get(slot) ?? -1;
    const item = this.all[index] as (Item & { kind: K }) | undefined;
    if (item) this.all[index] = Object.assign({}, item, change(item), { seq: entry.seq });
  }

  private close(entry: Entry, ...slots: string[]): void {
    for (const slot of slots) {
      this.amend(entry, slot, () => ({ open: false }));
      this.turnOf(entry).slots.delete(slot);
    }
  }
}

import type { ComponentChild } from "preact";
import { useMemo } from "preact/hooks";
import type { Notice, Steered, TurnStarted } from "../protocol";
import { Fold, Icon } from "./controls";
import { Diff } from "./diff";
import type { Item } from "./items";
import { Markdown } from "./markdown";
import { withReferences } from "./references";
import { plainOutput } from "./text";
import { ToolCard } from "./tool-card";
import { usageInFull } from "./usage";

export function Transcript({ items, busy }: { items: Item[]; busy: boolean }) {
  const severalRun = items.filter((item) => item.kind === "tool" && item.open).length > 1;
  return (
    <div class="transcript" role="log" aria-label="Conversation" aria-busy={busy}>
      {items.map((item) => (
        <Row key={item.id} item={item} withOthers={item.open && severalRun} />
      ))}
    </div>
  );
}

function Row({ item, withOthers }: { item: Item; withOthers: boolean }) {
  return useMemo(
    () => (
      <div class={item.takenBack ? "item taken-back" : "item"} title={item.takenBack ? "Taken back" : undefined}>
        {draw(item, withOthers)}
        {item.turnUsage && (
          <div class="usage muted" title="Tokens of this turn">
            {usageInFull(item.turnUsage)}
          </div>
        )}
      </div>
    ),
    [item, withOthers],
  );
}

function draw(item: Item, withOthers: boolean): ComponentChild {
  switch (item.kind) {
    case "prompt":
      return <Prompt started={item.started} />;
    case "reply":
      return (
        item.text.trim() && (
          <div class="reply">
            <Markdown text={item.text} blocks={item.blocks} isWhole={!item.open} />
          </div>
        )
      );
    case "reasoning":
      return (
        <Fold
          class="reasoning"
          summary={
            <div class="row">
              <Icon name="chevron-right" />
              {item.open ? "Thinking…" : "Reasoning"}
            </div>
          }
        >
          <Markdown text={item.text} />
        </Fold>
      );
    case "tool":
      return <ToolCard item={item} running={item.open} withOthers={withOthers} />;
    case "notice":
      return <NoticeText notice={item.notice} />;
    case "ending":
      return (
        <div class="ending row">
          <Icon name="circle-slash" />
          {item.text}
        </div>
      );
  }
}

function Prompt({ started: { text, attachments } }: { started: TurnStarted | Steered }) {
  return (
    <div class="prompt">
      {text}
      {attachments && (
        <div class="chips">
          {attachments.map((label) => (
            <span class="chip" title={label}>
              <span class="fill">{label}</span>
            </span>
          ))}
        </div>
      )}
    </div>
  );
}

function NoticeText({ notice: { text, kind, level = "info", syntax } }: { notice: Notice }) {
  if (syntax === "diff")
    return (
      <div class="notice boxed">
        <Diff lines={text.trimEnd().split("\n")} />
      </div>
    );
  // A command's answer may be laid out in columns, or be a job's output.
  if (kind === "answer" && text.includes("\n"))
    return (
      <div class="notice boxed">
        <pre class="columns">{plainOutput(text).split("\n").map(inColumns)}</pre>
      </div>
    );
  return (
    <div class={`notice ${level}`}>
      <Icon name={level} />
      <span>{withReferences(text)}</span>
    </div>
  );
}

function inColumns(line: string) {
  const [, first = line, rest] = /^(\s*\S.*?\s*)\s\s(\S.*)$/.exec(line) ?? [];
  return (
    <div>
      <span>{first}</span>
      {rest && <span>{rest}</span>}
    </div>
  );
}

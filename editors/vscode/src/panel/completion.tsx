import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Completion } from "../protocol";
import { request } from "./host";

export interface Suggestions {
  /** The draft up to the cursor, as it was when they were asked for. */
  before: string;
  replaces: string;
  items: Completion[];
  selected: number;
}

/** Only spares the server a request for each key of plain prose. What completes is its decision. */
const MAY_COMPLETE = /^\/|@[^\n]*$/;

/** Gives the item that Enter picks, or -1 if Enter sends the draft as it is. */
function preselected(items: Completion[], typed: string): number {
  // A bare command is whole, and so is one with a number: `/jobs 1` must not turn into `/jobs stop 1`.
  if (/^\d*$/.test(typed)) return -1;
  return Math.max(
    items.findIndex(({ text }) => text === typed),
    0,
  );
}

export function useSuggestions() {
  const [shown, setShown] = useState<Suggestions | null>(null);
  const latest = useRef(0);

  function close() {
    latest.current++;
    setShown(null);
  }

  async function update(before: string) {
    const asked = ++latest.current;
    const reply = MAY_COMPLETE.test(before) ? await request("complete", before) : null;
    if (asked !== latest.current) return;
    const { replaces = "", items = [] } = reply && !reply.failed ? reply.result : {};
    setShown(items.length ? { before, replaces, items, selected: preselected(items, replaces) } : null);
  }

  function move(step: 1 | -1) {
    if (!shown) return;
    const from = shown.selected < 0 && step < 0 ? 0 : shown.selected;
    setShown({ ...shown, selected: (from + step + shown.items.length) % shown.items.length });
  }

  return { shown, update, close, move };
}

export function SuggestionList({ shown, onPick }: { shown: Suggestions; onPick: (item: Completion) => void }) {
  useLayoutEffect(() => {
    document.getElementById(`suggestion-${shown.selected}`)?.scrollIntoView({ block: "nearest" });
  }, [shown]);
  return (
    <ul
      id="suggestions"
      role="listbox"
      tabIndex={-1}
      aria-label="Suggestions"
      onMouseDown={(event) => event.preventDefault()}
    >
      {shown.items.map((item, index) => (
        <li
          id={`suggestion-${index}`}
          role="option"
          aria-selected={index === shown.selected}
          title={item.description}
          onClick={() => onPick(item)}
        >
          {item.text} <span class="muted">{item.description}</span>
        </li>
      ))}
    </ul>
  );
}

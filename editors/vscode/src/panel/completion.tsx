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
    // With nothing typed, Enter must send the bare command rather than pick an argument.
    const selected = replaces
      ? Math.max(
          items.findIndex(({ text }) => text === replaces),
          0,
        )
      : -1;
    setShown(items.length ? { before, replaces, items, selected } : null);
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

import { useState } from "preact/hooks";
import { revealed } from "./text";

const FIRST_LINES = 200;
const KINDS: Partial<Record<string, string>> = { "+": "added", "-": "removed", "@": "meta", "\\": "meta" };

/** A unified diff's lines, without the file names on top. */
export function hunkLines(diff: string): string[] {
  const lines = diff.replace(/\n$/, "").split("\n");
  return lines.slice(
    Math.max(
      lines.findIndex((line) => line.startsWith("@@")),
      0,
    ),
  );
}

function kindOf(line: string): string | undefined {
  return /^(--- a\/|\+\+\+ b\/|(---|\+\+\+) \/dev\/null$)/.test(line) ? "meta" : KINDS[line.charAt(0)];
}

export function Diff({ lines }: { lines: string[] }) {
  const [whole, setWhole] = useState(false);
  const shown = whole ? lines : lines.slice(0, FIRST_LINES);
  return (
    <pre class="diff">
      {shown.map((line) => (
        <div class={kindOf(line)}>{revealed(line)}</div>
      ))}
      {shown.length < lines.length && (
        <button class="link" onClick={() => setWhole(true)}>
          Show all {lines.length} lines
        </button>
      )}
    </pre>
  );
}

export function LineCounts({ added, removed }: { added: number; removed: number }) {
  return (
    <span class="counts">
      {added > 0 && <span class="plus">+{added}</span>} {removed > 0 && <span class="minus">−{removed}</span>}
    </span>
  );
}

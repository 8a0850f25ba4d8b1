import { common, createLowlight } from "lowlight";
import type { ComponentChild } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { CodeBlock } from "../protocol";
import { IconButton } from "./controls";
import { act, request } from "./host";
import { revealed } from "./text";

type Node = ReturnType<typeof lowlight.highlight>["children"][number];

const lowlight = createLowlight(common);
const MAX_HIGHLIGHTED = 30_000;
const COPIED_MS = 1500;

function drawNode(node: Node): ComponentChild {
  if (node.type !== "element") return node.type === "text" ? node.value : null;
  return <span class={node.properties.className?.join(" ")}>{node.children.map(drawNode)}</span>;
}

export function Highlighted({ code, language }: { code: string; language: string }) {
  const content = useMemo(() => {
    const text = revealed(code);
    const known = lowlight.registered(language) && text.length <= MAX_HIGHLIGHTED;
    return known ? lowlight.highlight(language, text).children.map(drawNode) : text;
  }, [code, language]);
  return <code>{content}</code>;
}

/** `block` is the server's cleaned reading of the fence, which comes when the reply's text has ended. */
export function Code({ text, language, block }: { text: string; language: string; block?: CodeBlock }) {
  const [copied, setCopied] = useState(false);
  const code = block?.code ?? text;

  async function copy() {
    setCopied(!(await request("copy", code)).failed);
    setTimeout(() => setCopied(false), COPIED_MS);
  }

  return (
    <figure class="code">
      <figcaption>
        <span class="fill">{[language, block?.cutOff && "cut off"].filter(Boolean).join(" · ")}</span>
        {block?.argv && <IconButton icon="play" label="Run in terminal" onClick={() => act("run", block)} />}
        <IconButton icon="insert" label="Insert at cursor" onClick={() => act("insert", code)} />
        <IconButton icon={copied ? "check" : "copy"} label="Copy" onClick={() => void copy()} />
      </figcaption>
      <pre class={block?.argv ? "wrapped" : undefined}>
        <Highlighted code={code} language={block?.argv ? "bash" : language} />
      </pre>
    </figure>
  );
}

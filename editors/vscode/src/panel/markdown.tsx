/** Markdown goes from tokens straight to elements. No text is ever parsed as HTML. */

import MarkdownIt from "markdown-it";
import { type ComponentChild, h } from "preact";
import type { CodeBlock } from "../protocol";
import { Code } from "./code";
import { Reference, withReferences } from "./references";

type Token = ReturnType<typeof parser.parse>[number];

// The server reads fences without indented code too, so both find them on the same lines.
const parser = new MarkdownIt({ html: false, linkify: true }).disable("code");
parser.linkify.set({ fuzzyLink: false }); // `main.py` is a file, not a site in Paraguay.

const WEB_ADDRESS = /^(https?|mailto):/i;

const MOST_NARROW_COLUMNS = 2;

interface Drawing {
  blocks: CodeBlock[];
  /** Names are looked up only once they cannot grow any more, and not inside a link. */
  findsFiles: boolean;
  /** These are of the table that is being drawn. */
  headings: string[];
  column: number;
}

export function Markdown(props: { text: string; blocks?: CodeBlock[]; isWhole?: boolean }) {
  const drawing = { blocks: props.blocks ?? [], findsFiles: props.isWhole ?? false, headings: [], column: 0 };
  return <div class="markdown">{draw(parser.parse(props.text, {}), drawing)}</div>;
}

function draw(all: Token[], drawing: Drawing): ComponentChild[] {
  let next = 0;
  /** Takes tokens up to the one that closes the current element. */
  function children(within: Drawing): ComponentChild[] {
    const drawn = [];
    for (let token = all[next++]; token && token.nesting !== -1; token = all[next++]) {
      if (token.type === "table_open") within.headings = [];
      if (token.type === "tr_open") within.column = 0;
      if (token.type === "th_open") within.headings.push(all[next]?.content ?? "");
      const inner = token.tag === "a" ? { ...within, findsFiles: false } : within;
      drawn.push(token.nesting === 1 ? container(token, children(inner), within) : leaf(token, within));
    }
    return drawn;
  }
  return children(drawing);
}

function container(token: Token, children: ComponentChild[], drawing: Drawing): ComponentChild {
  if (token.hidden) return children;
  if (token.markup === "__") return [token.markup, children, token.markup]; // Far more often a name than bold text.
  switch (token.tag) {
    case "a":
      return [
        link(attribute(token, "href"), children, drawing),
        token.attrGet("title") && ` "${attribute(token, "title")}"`,
      ];
    case "ol":
      return <ol start={Number(attribute(token, "start") || 1)}>{children}</ol>;
    case "table":
      return (
        <div class="table">
          <table class={drawing.headings.length > MOST_NARROW_COLUMNS ? "wide" : undefined}>{children}</table>
        </div>
      );
    case "th":
    case "td": {
      const alignment = attribute(token, "style").replace("text-align:", "align-");
      return h(token.tag, { class: alignment, "data-heading": drawing.headings[drawing.column++] }, children);
    }
    default:
      return h(token.tag, null, children);
  }
}

function leaf(token: Token, drawing: Drawing): ComponentChild {
  switch (token.type) {
    case "inline":
      return draw(token.children ?? [], drawing);
    case "fence": {
      const language = token.info.trim().toLowerCase().split(/\s/)[0] ?? "";
      const block = drawing.blocks.find(({ line }) => line === token.map?.[0]);
      return <Code text={token.content.replace(/\n$/, "")} language={language} block={block} />;
    }
    case "code_inline": {
      const code = <code>{token.content}</code>;
      return drawing.findsFiles ? <Reference place={token.content}>{code}</Reference> : code;
    }
    case "image":
      return link(attribute(token, "src"), `Image: ${token.content || attribute(token, "src")}`, drawing);
    case "softbreak":
    case "hardbreak":
      return <br />;
    case "hr":
      return <hr />;
    default:
      return drawing.findsFiles ? withReferences(token.content) : token.content;
  }
}

function link(address: string, label: ComponentChild, { findsFiles }: Drawing): ComponentChild {
  if (WEB_ADDRESS.test(address)) {
    return (
      <a href={address} title={address}>
        {label}
      </a>
    );
  }
  const place = parser.normalizeLinkText(address);
  const asText = [label, address && `\u00a0(${place})`]; // It may be code, such as `table[key](value)`.
  return findsFiles ? (
    <Reference place={place} otherwise={asText}>
      {label}
    </Reference>
  ) : (
    asText
  );
}

function attribute(token: Token, name: string): string {
  return String(token.attrGet(name) ?? "");
}

/** Markdown goes from tokens straight to elements. No text is ever parsed as HTML. */

import MarkdownIt from "markdown-it";
import { type ComponentChild, h } from "preact";
import type { CodeBlock } from "../protocol";
import { Code } from "./code";

type Token = ReturnType<typeof parser.parse>[number];

// The server reads fences without indented code too, so both find them on the same lines.
const parser = new MarkdownIt({ html: false, linkify: true }).disable("code");
parser.linkify.set({ fuzzyLink: false }); // `main.py` is a file, not a site in Paraguay.

const WEB_ADDRESS = /^(https?|mailto):/i;

export function Markdown({ text, blocks = [] }: { text: string; blocks?: CodeBlock[] }) {
  return <div class="markdown">{draw(parser.parse(text, {}).values(), blocks)}</div>;
}

/** Takes tokens up to the one that closes the current element. */
function draw(tokens: Iterator<Token, undefined>, blocks: CodeBlock[]): ComponentChild[] {
  const drawn = [];
  for (let token = tokens.next().value; token && token.nesting !== -1; token = tokens.next().value) {
    drawn.push(token.nesting === 1 ? container(token, draw(tokens, blocks)) : leaf(token, blocks));
  }
  return drawn;
}

function container(token: Token, children: ComponentChild[]): ComponentChild {
  if (token.hidden) return children;
  if (token.markup === "__") return [token.markup, children, token.markup]; // Far more often a name than bold text.
  switch (token.tag) {
    case "a":
      return [link(attribute(token, "href"), children), token.attrGet("title") && ` "${attribute(token, "title")}"`];
    case "ol":
      return <ol start={Number(attribute(token, "start") || 1)}>{children}</ol>;
    case "table":
      return (
        <div class="table">
          <table>{children}</table>
        </div>
      );
    case "th":
    case "td":
      return h(token.tag, { class: attribute(token, "style").replace("text-align:", "align-") }, children);
    default:
      return h(token.tag, null, children);
  }
}

function leaf(token: Token, blocks: CodeBlock[]): ComponentChild {
  switch (token.type) {
    case "inline":
      return draw((token.children ?? []).values(), blocks);
    case "fence": {
      const language = token.info.trim().toLowerCase().split(/\s/)[0] ?? "";
      const block = blocks.find(({ line }) => line === token.map?.[0]);
      return <Code text={token.content.replace(/\n$/, "")} language={language} block={block} />;
    }
    case "code_inline":
      return <code>{token.content}</code>;
    case "image":
      return link(attribute(token, "src"), `Image: ${token.content || attribute(token, "src")}`);
    case "softbreak":
    case "hardbreak":
      return <br />;
    case "hr":
      return <hr />;
    default:
      return token.content;
  }
}

function link(address: string, label: ComponentChild): ComponentChild {
  return WEB_ADDRESS.test(address) ? (
    <a href={address} title={address}>
      {label}
    </a>
  ) : (
    [label, address && `\u00a0(${parser.normalizeLinkText(address)})`] // It may be code, such as `table[key](value)`.
  );
}

function attribute(token: Token, name: string): string {
  return String(token.attrGet(name) ?? "");
}

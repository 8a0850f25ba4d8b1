/** A file's name in an answer is a link, once the server has said that there is such a file. */

import type { ComponentChild, ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { act, request } from "./host";

const PLACE = /^(.+?)(?:(?::|#L)(\d+)(?:[-:]L?\d+)?)?$/;
const IN_PROSE = /((?:[\p{L}\d_.@+-]{1,100}\/){0,20}[\p{L}\d_.+-]{1,100}\.\p{L}[\p{L}\d]{0,9}(?::\d+(?:[-:]\d+)?)?)/u;
const MOST_AT_ONCE = 1000;

/** These names go to the server together, because it may have to walk the whole workspace for them. */
const waiting: { name: string; resolve: (uris: string[]) => void }[] = [];

function filesCalled(name: string): Promise<string[]> {
  return new Promise((resolve) => {
    if (waiting.push({ name, resolve }) === 1) setTimeout(() => void askForAll(), 20);
  });
}

async function askForAll(): Promise<void> {
  while (waiting.length) {
    const asked = waiting.splice(0, MOST_AT_ONCE);
    const reply = await request(
      "findFiles",
      asked.map(({ name }) => name),
    );
    asked.forEach(({ resolve }, index) => resolve((!reply.failed && reply.result[index]) || []));
  }
}

/** `otherwise` is drawn if `place` names no file. */
export function Reference(props: { place: string; otherwise?: ComponentChild; children: ComponentChildren }) {
  const [, name = "", line] = PLACE.exec(props.place) ?? [];
  const [uris, setUris] = useState<string[]>([]);
  useEffect(() => {
    if (name && name.length < 300) void filesCalled(name).then(setUris);
  }, [name]);
  if (!uris.length) return <>{props.otherwise ?? props.children}</>;
  const open = (event: Event) => {
    event.preventDefault();
    event.stopPropagation(); // VS Code would take it for a link to the web.
    act("openReference", uris, line ? Number(line) : null);
  };
  return (
    <a href="#" class="reference" title={`Open ${props.place}`} onClick={open}>
      {props.children}
    </a>
  );
}

export function withReferences(text: string): ComponentChild[] {
  return text.split(IN_PROSE).map((part, index) => (index % 2 ? <Reference place={part}>{part}</Reference> : part));
}

/** The panel's line to the extension host. */

import { useState } from "preact/hooks";
import type { Actions, ToHost, ToPanel } from "../panel-api";

type Result<A extends keyof Actions> = Awaited<ReturnType<Actions[A]>>;
type Reply<A extends keyof Actions> = { failed: false; result: Result<A> } | { failed: true };

const vscode = acquireVsCodeApi();
const waiting = new Map<number, (reply: never) => void>();
let lastId = 0;
let keptTexts: Record<string, string> = {};

/** The host shows the user why an action failed. */
export function request<A extends keyof Actions>(action: A, ...args: Parameters<Actions[A]>): Promise<Reply<A>> {
  const message: ToHost = { id: ++lastId, action, args };
  vscode.postMessage(message);
  return new Promise((resolve) => waiting.set(message.id, resolve));
}

export function act<A extends keyof Actions>(action: A, ...args: Parameters<Actions[A]>): void {
  void request(action, ...args);
}

export async function connect(listener: (message: ToPanel) => void): Promise<void> {
  window.addEventListener("message", ({ data }: MessageEvent<ToPanel>) => {
    if (data.type === "reply") {
      waiting.get(data.id)?.(data as never);
      waiting.delete(data.id);
    } else {
      listener(data);
    }
  });
  const reply = await request("ready");
  if (!reply.failed) keptTexts = reply.result;
}

/** The text of an input field, which the host keeps for the day that the panel is rebuilt. */
export function useKeptText(field: string): [string, (text: string) => void] {
  const [text, setText] = useState(keptTexts[field] ?? "");
  return [
    text,
    (next) => {
      setText(next);
      act("keepText", field, next);
    },
  ];
}

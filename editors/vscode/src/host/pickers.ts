/** Quick picks. Each ends in a slash command, so that the chat shows what happened. */

import { window } from "vscode";
import type { Session } from "./session";

const current = (is: boolean) => (is ? "current" : undefined);

export async function pickConversation(session: Session): Promise<void> {
  const items = (await session.list()).map(({ sessionId, title, updatedAt }) => ({
    sessionId,
    label: title,
    description: current(sessionId === session.status?.conversationId),
    detail: new Date(updatedAt).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" }),
  }));
  const placeHolder = items.length ? "Resume a conversation" : "No conversation is stored for this workspace yet";
  const picked = await window.showQuickPick(items, { placeHolder });
  if (picked) await session.interruptWith(`/resume ${picked.sessionId}`);
}

export async function pickModel(session: Session): Promise<void> {
  const another = { label: "Another model…", alwaysShow: true };
  const items = session.complete("/model ").then(({ items = [] }) => [
    ...items.map(({ text, description }) => ({
      label: text,
      description: current(text === session.status?.model),
      detail: description,
    })),
    another,
  ]);
  const picked = await window.showQuickPick(items, { placeHolder: "Switch the model; the conversation stays" });
  const prompt = "A GGUF file, a hub repository, or a name on the server";
  const name = picked === another ? await window.showInputBox({ prompt }) : picked?.label;
  if (name?.trim()) await session.prompt({ text: `/model ${name}`, delivery: "queue" });
}

export async function pickMode(session: Session): Promise<void> {
  const { items = [] } = await session.complete("/mode ");
  const modes = items.map(({ text, description = "" }) => ({
    label: text,
    detail: description,
    description: current(text === session.status?.mode),
  }));
  const picked = await window.showQuickPick(modes, { placeHolder: "Switch the mode" });
  if (picked) await session.prompt({ text: `/mode ${picked.label}` });
}

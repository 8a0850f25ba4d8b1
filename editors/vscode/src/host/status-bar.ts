import { StatusBarAlignment, type StatusBarItem, ThemeColor, window } from "vscode";
import type { Questions } from "./questions";
import type { Session } from "./session";

export function showStatusBar(session: Session, questions: Questions): StatusBarItem {
  const item = window.createStatusBarItem("status", StatusBarAlignment.Right);
  item.name = "agent-ls";
  item.command = "agentLs.focusChat";

  function draw(): void {
    const { icon, text, background } = describe(session, questions);
    item.text = `$(${icon}) agent-ls: ${text}`;
    item.backgroundColor = background && new ThemeColor(`statusBarItem.${background}Background`);
    item.tooltip = [session.status?.model, session.status?.location, "Open the chat"].filter(Boolean).join("\n");
    if (session.connection.state === "noFolder") item.hide();
    else item.show();
  }

  session.onDidChange(draw);
  questions.onDidChange(draw);
  draw();
  return item;
}

function describe(
  session: Session,
  questions: Questions,
): { icon: string; text: string; background?: "error" | "warning" } {
  if (session.connection.state === "down") return { icon: "error", text: "stopped", background: "error" };
  if (session.connection.state !== "ready") return { icon: "loading~spin", text: "starting" };
  if (questions.pending) return { icon: "bell-dot", text: "waiting for you", background: "warning" };
  if (session.running) return { icon: "loading~spin", text: "working" };
  return { icon: "comment-discussion", text: session.status?.mode ?? "ready" };
}

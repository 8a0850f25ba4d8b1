import { window } from "vscode";

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function showError(error: unknown): void {
  // A notification turns `[text](command:…)` into a link, and an error may quote a model or a file name.
  void window.showErrorMessage(`agent-ls: ${messageOf(error).replaceAll("](", "] (")}`);
}

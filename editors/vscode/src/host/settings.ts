import { homedir } from "node:os";
import { type ConfigurationChangeEvent, workspace } from "vscode";

/** Their scope is `machine`, so VS Code ignores a workspace's values. */
const SERVER_OPTIONS = ["model", "baseUrl", "mode", "auto", "allowShell", "sandbox", "noSandbox", "allow"];

const settings = () => workspace.getConfiguration("agentLs");

export function serverCommand(): { program: string; args: string[] } {
  const program = settings().get<unknown>("serverPath");
  const args = settings().get<unknown>("serverArguments");
  if (typeof program !== "string" || !program.trim()) {
    throw new Error("agentLs.serverPath must be the name or the path of a program.");
  }
  if (!Array.isArray(args) || !args.every((arg) => typeof arg === "string")) {
    throw new Error("agentLs.serverArguments must be a list of strings.");
  }
  return { program: program.trim().replace(/^~(?=[/\\])/, homedir), args: [...args, "--stdio"] };
}

/** Only what the user has set, so that our defaults do not outrank `config.toml`. */
export function initializationOptions(): Record<string, unknown> {
  const chosen = SERVER_OPTIONS.map((name) => [name, settings().inspect(name)?.globalValue] as const);
  return Object.fromEntries(chosen.filter(([, value]) => value !== undefined && value !== ""));
}

export function needsRestart(change: ConfigurationChangeEvent): boolean {
  return ["serverPath", "serverArguments", ...SERVER_OPTIONS].some((name) =>
    change.affectsConfiguration(`agentLs.${name}`),
  );
}

export function opensDiffs(): boolean {
  return settings().get("openDiff", true);
}

/** Stands for the settings that choose the model. */
export function modelSettings(): string {
  return JSON.stringify(["model", "baseUrl", "serverArguments"].map((name) => settings().get(name)));
}

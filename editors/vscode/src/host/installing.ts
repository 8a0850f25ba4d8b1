/** Finds the server on this machine, or installs the one that the extension carries. */

import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { constants } from "node:fs";
import { access, mkdir, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, isAbsolute, join } from "node:path";
import { promisify } from "node:util";
import { type OutputChannel, ProgressLocation, window } from "vscode";

export const PROGRAM = "agent-ls";
const PYTHONS = ["python3", "python3.14", "python3.13", "python3.12", "python3.11"];
const IS_NEW_ENOUGH = "import sys, ensurepip; sys.exit(sys.version_info < (3, 11))";

export class NotInstalled extends Error {}

export class Installer {
  private installing: Promise<void> | undefined;

  constructor(
    private readonly extension: string,
    private readonly storage: string,
    private readonly log: OutputChannel,
  ) {}

  async find(): Promise<string> {
    const theirs = await findProgram(PROGRAM);
    if (theirs) return theirs;
    const { folder } = await this.carried();
    if (await succeeds(access(join(folder, "complete")))) return join(folder, "bin", PROGRAM);
    throw new NotInstalled("The agent-ls server for this version of the extension is not installed yet.");
  }

  install(): Promise<void> {
    const options = { location: ProgressLocation.Notification, title: "Installing agent-ls", cancellable: true };
    this.installing ??= Promise.resolve(
      window.withProgress(options, (progress, token) => {
        const stop = new AbortController();
        token.onCancellationRequested(() => stop.abort());
        return this.makeEnvironment((message) => progress.report({ message }), stop.signal);
      }),
    ).finally(() => (this.installing = undefined));
    return this.installing;
  }

  /** Each wheel gets a folder of its own, so that a new extension never runs an old server. */
  private async carried(): Promise<{ wheel: string; folder: string }> {
    const wheels = join(this.extension, "dist", "server");
    const wheel = join(wheels, (await readdir(wheels)).find((name) => name.endsWith(".whl")) ?? "");
    const digest = createHash("sha256").update(await readFile(wheel));
    return { wheel, folder: join(this.storage, `server-${digest.digest("hex").slice(0, 12)}`) };
  }

  /** The wheel is given by its path. Anybody could publish a package under our name. */
  private async makeEnvironment(report: (message: string) => void, signal: AbortSignal): Promise<void> {
    const run = async (program: string, ...args: string[]) => {
      // Not in the workspace, whose files could configure the installer or stand in for its modules.
      const running = promisify(execFile)(program, args, { cwd: this.storage, signal, maxBuffer: 1e8 });
      for (const stream of [running.child.stdout, running.child.stderr]) {
        stream?.on("data", (text: string) => {
          this.log.append(text);
          report(/^\s*((?:Collecting|Downloading|Installing|Resolved|Prepared) [\w.-]+)/m.exec(text)?.[1] ?? "");
        });
      }
      await running;
    };
    const { wheel, folder } = await this.carried();
    const python = join(folder, "bin", "python");
    await rm(folder, { recursive: true, force: true });
    await mkdir(this.storage, { recursive: true });
    const uv = await findProgram("uv");
    report("Making a Python environment");
    try {
      if (uv) await run(uv, "venv", "--python", ">=3.11", folder);
      else await run(await findPython(), "-m", "venv", folder);
      if (uv) await run(uv, "pip", "install", "--python", python, wheel);
      else await run(python, "-m", "pip", "install", "--no-input", wheel);
    } catch (error) {
      await rm(folder, { recursive: true, force: true });
      if (signal.aborted) return;
      const lastWords = (error as { stderr?: string }).stderr?.trim().split("\n").at(-1);
      throw lastWords ? new Error(`The installation failed: ${lastWords} The log has the rest.`) : error;
    }
    await writeFile(join(folder, "complete"), "");
    const servers = (await readdir(this.storage)).filter((name) => name.startsWith("server-"));
    const older = servers.map((name) => join(this.storage, name));
    for (const each of older.filter((path) => path !== folder)) await rm(each, { recursive: true, force: true });
  }
}

/** VS Code is often started with a PATH that lacks the folders which pipx and uv install into. */
async function findProgram(name: string): Promise<string | undefined> {
  const { PATH = "", PIPX_BIN_DIR, UV_TOOL_BIN_DIR, XDG_BIN_HOME, XDG_DATA_HOME } = process.env;
  const besideTheData = XDG_DATA_HOME && join(XDG_DATA_HOME, "..", "bin");
  const tools = [PIPX_BIN_DIR, UV_TOOL_BIN_DIR, XDG_BIN_HOME, besideTheData, join(homedir(), ".local", "bin")];
  for (const folder of [...PATH.split(delimiter), ...tools]) {
    const path = join(folder ?? "", name);
    if (isAbsolute(path) && (await succeeds(access(path, constants.X_OK)))) return path;
  }
  return undefined;
}

async function findPython(): Promise<string> {
  for (const name of PYTHONS) {
    const python = await findProgram(name);
    if (python && (await succeeds(promisify(execFile)(python, ["-I", "-c", IS_NEW_ENOUGH])))) return python;
  }
  throw new Error("agent-ls needs uv, or Python 3.11 or newer with its venv module. Install one, and try again.");
}

function succeeds(attempt: Promise<unknown>): Promise<boolean> {
  return attempt.then(
    () => true,
    () => false,
  );
}

/** Runs a code block in a terminal of the editor, and captures what it prints. */

import { spawn } from "node:child_process";
import { existsSync, watch } from "node:fs";
import { mkdtemp, open, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { EventEmitter, type Terminal, window } from "vscode";
import type { CodeBlock } from "../protocol";

export interface RunResult {
  output: string;
  /** Unknown if the user closed the terminal first. */
  exitCode: number | undefined;
}

const NAME = "agent-ls";
const MAX_OUTPUT = 200_000;

/**
 * Extensions cannot read a terminal, so `tee` keeps a copy. Stdin stays the terminal's, so that `sudo` can prompt.
 * What the block leaves in the background holds the pipe open, so `tee` gets only a moment to finish.
 */
const WRAPPER = `
folder=$1
trap : INT
mkfifo "$folder/pipe"
{ tee -i "$folder/output" <"$folder/pipe"; : >"$folder/copied"; } 2>/dev/null &
/bin/sh "$folder/command" >"$folder/pipe" 2>&1
echo $? >"$folder/status"
for _ in 1 2 3 4 5 6 7 8 9 10; do [ -e "$folder/copied" ] || sleep 0.1; done
printf '\\n[Exit code %s. Press Enter to close.]' "$(cat "$folder/status")"
: >"$folder/done"
read -r _
`;

export async function runBlock({ argv, interactive = true }: CodeBlock, cwd: string): Promise<RunResult> {
  if (!argv) throw new Error("This block cannot be run.");
  const { output, exitCode } = await (interactive ? runInteractively(argv, cwd) : runWithoutInput(argv, cwd));
  return { output: stripVTControlCharacters(output), exitCode };
}

async function runInteractively(argv: string[], cwd: string): Promise<RunResult> {
  const folder = await mkdtemp(join(tmpdir(), "agent-ls-"));
  try {
    // Through a file, because VS Code expands `${workspaceFolder}` and its like in a terminal's arguments.
    await writeFile(join(folder, "command"), `exec ${argv.map(quoted).join(" ")}\n`);
    const shellArgs = ["-c", WRAPPER, NAME, folder];
    const terminal = window.createTerminal({ name: NAME, shellPath: "/bin/sh", shellArgs, cwd, isTransient: true });
    terminal.show();
    await finished(terminal, folder);
    const status = await readFile(join(folder, "status"), "utf8").catch(() => "");
    return { output: await endOf(join(folder, "output")), exitCode: status ? Number(status) : undefined };
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

function quoted(word: string): string {
  return `'${word.replaceAll("'", "'\\''")}'`;
}

function finished(terminal: Terminal, folder: string): Promise<void> {
  return new Promise((resolve) => {
    const finish = () => {
      watcher.close();
      closing.dispose();
      resolve();
    };
    const watcher = watch(folder, () => {
      if (existsSync(join(folder, "done"))) finish();
    });
    const closing = window.onDidCloseTerminal((closed) => {
      if (closed === terminal) finish();
    });
  });
}

async function endOf(path: string): Promise<string> {
  if (!existsSync(path)) return "";
  const file = await open(path);
  try {
    const skipped = Math.max((await file.stat()).size - MAX_OUTPUT, 0);
    const { buffer, bytesRead } = await file.read(Buffer.alloc(MAX_OUTPUT), 0, MAX_OUTPUT, skipped);
    return (skipped ? "[The start of the output is left out.]\n" : "") + buffer.toString("utf8", 0, bytesRead);
  } finally {
    await file.close();
  }
}

/** For Windows, where the server's `argv` takes no input. */
function runWithoutInput([program = "", ...args]: string[], cwd: string): Promise<RunResult> {
  return new Promise((resolve, reject) => {
    const screen = new EventEmitter<string>();
    const stop = new AbortController();
    let output = "";
    const print = (text: string) => {
      output = (output + text).slice(-MAX_OUTPUT);
      screen.fire(text.replace(/\r?\n/g, "\r\n"));
    };
    const start = () => {
      // cmd does not understand the quoting that Node would add.
      const child = spawn(program, args, {
        cwd,
        stdio: ["ignore", "pipe", "pipe"],
        signal: stop.signal,
        windowsVerbatimArguments: program === "cmd",
      });
      child.stdout.setEncoding("utf8").on("data", print);
      child.stderr.setEncoding("utf8").on("data", print);
      child.on("error", (error) => {
        if (!stop.signal.aborted) reject(error);
      });
      child.on("close", (code) => resolve({ output, exitCode: code ?? undefined }));
    };
    const handleInput = (keys: string) => {
      if (keys === "\x03") stop.abort();
    };
    window
      .createTerminal({
        name: NAME,
        pty: { onDidWrite: screen.event, open: start, close: () => stop.abort(), handleInput },
      })
      .show();
  });
}

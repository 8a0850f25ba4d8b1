/** One run of the server's process, and the language client on it. */

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { homedir } from "node:os";
import { setTimeout as delay } from "node:timers/promises";
import type { CancellationToken, OutputChannel } from "vscode";
import {
  CloseAction,
  ErrorAction,
  type InitializeParams,
  LanguageClient,
  RevealOutputChannelOn,
} from "vscode-languageclient/node";
import { type EventParams, type Methods, PROTOCOL_VERSION } from "../protocol";
import { messageOf } from "./errors";
import { type Installer, PROGRAM } from "./installing";
import { initializationOptions, serverCommand } from "./settings";

export type ToServer = Methods["toServer"];
type ToClient = Omit<Methods["toClient"], "agent/event" | "agent/filesChanged">;

export type RequestHandlers = {
  [M in keyof ToClient]: (params: ToClient[M]["params"], token: CancellationToken) => Promise<ToClient[M]["result"]>;
};

const STDERR_KEPT = 1500;
const EXIT_WAIT_MS = 3000;

class AgentClient extends LanguageClient {
  protected override fillInitializeParams(params: InitializeParams): void {
    super.fillInitializeParams(params);
    params.capabilities.experimental = { agent: { code: true } };
  }

  /** Only to the log: the session reports a failure once, with its remedy. */
  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }
}

export class Server {
  /** Says how the process ended. */
  readonly exited: Promise<string>;
  stderr = "";
  private readonly client: AgentClient;

  static async spawn(installer: Installer, log: OutputChannel, beforeCodeAction: () => Promise<void>): Promise<Server> {
    const { program: configured, args } = serverCommand();
    const program = configured === PROGRAM ? await installer.find() : configured;
    // Not in the workspace, where a relative path or `python -m` would find the project's own files.
    const child = spawn(program, args, { cwd: homedir(), windowsHide: true });
    try {
      await once(child, "spawn");
    } catch (error) {
      const cause =
        (error as NodeJS.ErrnoException).code === "ENOENT" ? "was not found" : `cannot be run (${messageOf(error)})`;
      throw new Error(
        `The program "${program}" ${cause}. Either set agentLs.serverPath to the absolute path of agent-ls, ` +
          "or reset that setting, and the extension finds or installs it.",
      );
    }
    return new Server(child, log, beforeCodeAction);
  }

  private constructor(
    private readonly child: ChildProcessWithoutNullStreams,
    log: OutputChannel,
    beforeCodeAction: () => Promise<void>,
  ) {
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.stderr = (this.stderr + text).slice(-STDERR_KEPT);
      log.append(text);
    });
    this.exited = new Promise((resolve) => {
      child.once("exit", (code, signal) => resolve(signal ?? `exit code ${String(code)}`));
    });
    this.client = new AgentClient(
      "agentLs",
      "agent-ls",
      () => Promise.resolve({ reader: child.stdout, writer: child.stdin }),
      {
        documentSelector: [{ scheme: "file" }],
        initializationOptions: initializationOptions(),
        initializationFailedHandler: () => false,
        middleware: {
          executeCommand: (command, args, next) => beforeCodeAction().then((): unknown => next(command, args)),
        },
        outputChannel: log,
        revealOutputChannelOn: RevealOutputChannelOn.Never,
        errorHandler: {
          error: () => ({ action: ErrorAction.Continue, handled: true }),
          closed: () => ({ action: CloseAction.DoNotRestart, handled: true }),
        },
      },
    );
  }

  async initialize(handlers: RequestHandlers, onEvent: (params: EventParams) => void): Promise<void> {
    this.client.onNotification("agent/event", onEvent);
    // VS Code watches the disk for its other language servers.
    this.client.onNotification("agent/filesChanged", () => undefined);
    for (const [method, handler] of Object.entries(handlers)) {
      this.client.onRequest<unknown, unknown>(method, handler);
    }
    const died = this.exited.then((how) => Promise.reject(new Error(`The server ended as it started (${how}).`)));
    await Promise.race([this.client.start(), died]);
    const announced = this.client.initializeResult?.capabilities.experimental as
      { agent?: { version?: number } } | undefined;
    if (announced?.agent?.version !== PROTOCOL_VERSION) {
      throw new Error(
        `The server does not speak protocol ${PROTOCOL_VERSION}. Install it and the extension from the same clone.`,
      );
    }
  }

  request<M extends keyof ToServer>(method: M, params: ToServer[M]["params"]): Promise<ToServer[M]["result"]> {
    return this.client.sendRequest(method, params);
  }

  /** Waits for the process to end, because until then it holds the conversation's lock. */
  async stop(): Promise<void> {
    await this.client.stop().catch(() => undefined); // It refuses unless it is running.
    this.child.stdin.end();
    if (!(await Promise.race([this.exited, delay(EXIT_WAIT_MS)]))) {
      this.child.kill("SIGKILL");
      await this.exited;
    }
  }
}

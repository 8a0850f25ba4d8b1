import type { Connection, PanelState } from "../panel-api";
import type { Status } from "../protocol";
import { Icon } from "./controls";
import { act } from "./host";
import type { Item } from "./items";
import { usageInFull, usageInShort } from "./usage";

const MODE_ICONS: Record<Status["mode"], string> = { manual: "shield", edits: "edit", auto: "zap" };

export function StatusLine({ status }: { status: Status }) {
  const { mode, model, location, contextTokens, contextWindow, contextEstimated, usage } = status;
  const about = contextEstimated ? "~" : "";
  const tokens = about + contextTokens.toLocaleString("en");
  return (
    <div class="status-line row">
      <button class={`quiet mode-${mode}`} title="Switch the mode" onClick={() => act("command", "pickMode")}>
        <Icon name={MODE_ICONS[mode]} />
        {mode}
      </button>
      <button
        class="quiet model"
        title={[model, location, "Switch the model"].filter(Boolean).join("\n")}
        onClick={() => act("command", "pickModel")}
      >
        <span class="fill">{model ?? location ?? "Choose a model"}</span>
        <Icon name="chevron-down" />
      </button>
      <span class="figures">
        {usage && (
          <span class="usage" title={`Tokens of this conversation: ${usageInFull(usage)}`}>
            {usageInShort(usage)}
          </span>
        )}
        <span
          class="context"
          title={`Context in use: ${tokens}${contextWindow ? ` of ${contextWindow.toLocaleString("en")}` : ""} tokens`}
        >
          {contextWindow
            ? `${about}${Math.round((100 * contextTokens) / contextWindow)}% context`
            : `${tokens} context`}
        </span>
      </span>
    </div>
  );
}

function activityOf({ connection, running, status, approvals, asks }: PanelState, items: Item[]): string | undefined {
  if (connection.state === "starting") return "Starting the server";
  if (!running) return undefined;
  if (approvals.length + asks.length) return "Waiting for you";
  const calls = items.filter((item) => item.kind === "tool").filter((call) => call.open);
  return status?.activity ?? (calls.length > 1 ? `Running ${calls.length} tools` : calls[0]?.summary) ?? "Working";
}

export function Activity({ state, items }: { state: PanelState; items: Item[] }) {
  const text = activityOf(state, items);
  const progress = state.running && state.status?.activity ? state.status.progress : undefined;
  const speed = state.running ? state.status?.tokensPerSecond : undefined;
  return (
    <div class="activity" role="status">
      {text && (
        <div class="row">
          <Icon name={state.approvals.length + state.asks.length ? "bell-dot" : "loading"} />
          <span class="fill" title={text}>
            {text}
          </span>
          {progress !== undefined && <span aria-hidden="true">{Math.round(100 * progress)}%</span>}
          {speed !== undefined && <span aria-hidden="true">{speed.toFixed(1)} tokens/s</span>}
        </div>
      )}
      {progress !== undefined && <progress value={progress} aria-label={text} />}
    </div>
  );
}

export function ConnectionProblem({ connection }: { connection: Connection }) {
  if (connection.state === "noFolder") {
    return (
      <section class="question">
        <header>
          <Icon name="info" />
          agent-ls works on the files of a folder.
        </header>
        <footer>
          <button class="primary" onClick={() => act("openFolder")}>
            Open Folder
          </button>
        </footer>
      </section>
    );
  }
  if (connection.state !== "down") return null;
  return (
    <section class="question problem" role="alert">
      <header>
        <Icon name="error" />
        {connection.problem}
      </header>
      {connection.details && <pre class="wrapped">{connection.details.trim()}</pre>}
      <footer>
        <div class="buttons">
          <button class="primary" onClick={() => act("command", connection.canInstall ? "installServer" : "restart")}>
            {connection.canInstall ? "Install" : "Restart"}
          </button>
          <button class="secondary" onClick={() => act("command", "openSettings")}>
            Settings
          </button>
          <button class="secondary" onClick={() => act("command", "showLog")}>
            Log
          </button>
        </div>
      </footer>
    </section>
  );
}

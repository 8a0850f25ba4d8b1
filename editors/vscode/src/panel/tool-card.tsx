import { useEffect, useState } from "preact/hooks";
import type { FileDiff, ToolCancelled, ToolResult } from "../protocol";
import { Fold, Icon, IconButton } from "./controls";
import { Diff, hunkLines } from "./diff";
import { act } from "./host";
import type { ToolItem } from "./items";
import { duration, plainOutput, revealed } from "./text";

const LIVE_LINES = 10;
/** Eight subagents may be at work, and all should stay in view. */
const LIVE_CALLS = 2;
const CANCELLED = { denied: "Denied", interrupted: "Interrupted", not_run: "Not run" };

export function ToolCard({ item, running, withOthers }: { item: ToolItem; running: boolean; withOthers: boolean }) {
  const { outcome } = item;
  if (outcome?.type === "tool_result") return <Finished item={item} result={outcome} />;
  return running ? <Running item={item} withOthers={withOthers} /> : <Cancelled item={item} outcome={outcome} />;
}

function Title({ summary }: { summary: string }) {
  const [tool, ...subject] = revealed(summary).split(" ");
  return (
    <span class="fill" title={summary}>
      <b>{tool}</b> {subject.join(" ")}
    </span>
  );
}

function Running({ item, withOthers }: { item: ToolItem; withOthers: boolean }) {
  const [seconds, setSeconds] = useState(0);
  useEffect(() => {
    const began = Date.now();
    const timer = setInterval(() => setSeconds(Math.round((Date.now() - began) / 1000)), 1000);
    return () => clearInterval(timer);
  }, []);
  const lines = item.callKind === "execute" ? LIVE_LINES : LIVE_CALLS;
  const output = plainOutput(item.output).split("\n").slice(-lines).join("\n");
  // The server can only stop all running calls together.
  const stop = withOthers ? "Stop all running tools" : "Stop this tool";
  return (
    <div class="tool running">
      <div class="row">
        <Icon name="loading" />
        <Title summary={item.summary} />
        {seconds > 0 && (
          <span class="muted" aria-hidden="true">
            {seconds} s
          </span>
        )}
        <IconButton icon="debug-stop" label={stop} onClick={() => act("command", "stopTool")} />
      </div>
      {output && <pre>{output}</pre>}
    </div>
  );
}

function Finished({ item, result }: { item: ToolItem; result: ToolResult }) {
  const summary = (
    <>
      <div class="row">
        <Icon name={result.isError ? "error" : "check"} />
        <Title summary={item.summary} />
        <span class="muted">{duration(result.durationMs ?? 0)}</span>
        <Icon name="chevron-right" />
      </div>
      <div class="headline">{plainOutput(result.headline ?? "")}</div>
      {result.newErrors?.map((error) => (
        <div class="headline new-error">{error}</div>
      ))}
    </>
  );
  return (
    <Fold class={result.isError ? "tool failed" : "tool done"} summary={summary}>
      {result.changes?.length ? (
        result.changes.map((file) => <ChangedFile file={file} />)
      ) : (
        <>
          <Arguments values={item.arguments} />
          {/* The rest of an error is advice for the model. */}
          {(!result.isError || result.kind === "execute") && (
            <pre class={result.kind === "search" ? "wrapped" : undefined}>{plainOutput(result.content)}</pre>
          )}
        </>
      )}
    </Fold>
  );
}

function Cancelled({ item, outcome }: { item: ToolItem; outcome: ToolCancelled | undefined }) {
  const output = plainOutput(outcome?.partialOutput ?? item.output);
  const summary = (
    <>
      <div class="row">
        <Icon name="circle-slash" />
        <Title summary={item.summary} />
        <Icon name="chevron-right" />
      </div>
      <div class="headline">
        {outcome ? (outcome.headline ?? CANCELLED[outcome.source]) : "Interrupted, because the server stopped"}
        {outcome?.note && `: ${outcome.note}`}
      </div>
    </>
  );
  return (
    <Fold class="tool cancelled" summary={summary}>
      <Arguments values={item.arguments} />
      {output && <pre>{output}</pre>}
    </Fold>
  );
}

function ChangedFile({ file }: { file: FileDiff }) {
  return (
    <>
      <div class="row file">
        <span class="fill">{file.newPath ? `${file.path} → ${file.newPath}` : file.path}</span>
        {file.kind !== "delete" && (
          <IconButton icon="go-to-file" label="Open file" onClick={() => act("openFile", file.newUri ?? file.uri)} />
        )}
      </div>
      {file.diff && <Diff lines={hunkLines(file.diff)} />}
    </>
  );
}

export function Arguments({ values = {} }: { values?: Record<string, unknown> }) {
  const lines = Object.entries(values).map(
    ([name, value]) => `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`,
  );
  return lines.length ? <pre class="wrapped">{revealed(lines.join("\n"))}</pre> : null;
}

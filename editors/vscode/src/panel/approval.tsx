import type { PendingApproval } from "../panel-api";
import type { ApprovalOption, ApproveParams, HunkView, PermissionRequest, ProposedFile } from "../protocol";
import { Highlighted } from "./code";
import { focusComposer, Fold, Icon, IconButton, isSubmit, useArmed } from "./controls";
import { Diff, hunkLines, LineCounts } from "./diff";
import { act, useKeptText } from "./host";
import { revealed } from "./text";
import { Arguments } from "./tool-card";

export function Approval({ approval }: { approval: PendingApproval }) {
  const { params, skippedHunks } = approval;
  const [note, setNote] = useKeptText(params.approvalId);
  const armed = useArmed();
  const total = (params.changes ?? []).reduce((sum, file) => sum + file.hunks.length, 0);
  const kept = total - skippedHunks.length;
  const lasting = params.options.filter(({ scope = "call" }) => scope !== "call");
  const once = params.options.filter((option) => !lasting.includes(option));

  function answer({ decision, scope = "call" }: Omit<ApprovalOption, "label">) {
    act("approve", params.approvalId, { decision, scope, note: note.trim() || undefined });
    focusComposer();
  }

  function button(option: ApprovalOption, style: string) {
    const allows = option.decision === "allow";
    const partial = allows && kept < total && once.includes(option);
    return (
      <button
        class={style}
        disabled={!armed || (allows && total > 0 && kept === 0)}
        onClick={({ detail }) => {
          // The second click of a double click may land on a button that has just scrolled under the pointer.
          if (detail < 2) answer(option);
        }}
      >
        {partial ? `Allow ${kept} of ${total}` : withCode(option.label)}
      </button>
    );
  }

  return (
    <section class="question approval" aria-label={`Approval: ${params.summary}`}>
      <header>
        <Icon name="shield" />
        <div>
          {params.question && <div>{params.question}</div>}
          <b>Allow {params.kind === "execute" ? params.tool : revealed(params.summary)}?</b>
          <div class="muted">{params.purpose}</div>
        </div>
      </header>
      <div class="subject">
        {params.changes?.map((file) => <File file={file} approval={approval} choosable={total > 1} />) ?? (
          <Subject params={params} />
        )}
      </div>
      {params.warnings?.map((warning) => (
        <div class="notice warning">
          <Icon name="warning" />
          <span>{warning}</span>
        </div>
      ))}
      <footer>
        <textarea
          rows={1}
          aria-label="Note for the agent"
          placeholder="Deny with a note…"
          value={note}
          onInput={(event) => setNote(event.currentTarget.value)}
          onKeyDown={(event) => {
            if (!isSubmit(event)) return;
            event.preventDefault();
            if (note.trim()) answer({ decision: "deny" });
          }}
        />
        <div class="buttons">
          {once.map((option) => button(option, option.decision === "allow" ? "primary" : "secondary"))}
        </div>
        {lasting.length > 0 && (
          <Fold
            class="lasting"
            summary={
              <div class="row">
                <Icon name="chevron-right" />
                Remember an answer
              </div>
            }
          >
            <div class="choices">{lasting.map((option) => button(option, "secondary"))}</div>
          </Fold>
        )}
      </footer>
    </section>
  );
}

/** The server puts commands between backticks. Nothing else in a label is Markdown. */
function withCode(label: string) {
  return revealed(label)
    .split(/`([^`]+)`/)
    .map((part, index) => (index % 2 ? <code>{part}</code> : part));
}

/** The whole of what would run: a summary may be shortened. */
function Subject({ params }: { params: ApproveParams }) {
  if (params.request) return <Request request={params.request} />;
  if (params.kind !== "execute") return <Arguments values={params.arguments} />;
  const commands = Object.values(params.arguments).filter((value) => typeof value === "string");
  const options = Object.entries(params.arguments).filter(([, value]) => typeof value !== "string");
  return (
    <>
      <pre class="wrapped">
        <Highlighted code={commands.join("\n")} language="bash" />
      </pre>
      <Arguments values={Object.fromEntries(options)} />
    </>
  );
}

function Request({ request }: { request: PermissionRequest }) {
  return (
    <dl>
      <dt>Action</dt>
      <dd>{revealed(request.action)}</dd>
      <dt>The model's reason</dt>
      <dd>{request.reason}</dd>
      <dt>If denied</dt>
      <dd>{request.fallback}</dd>
      <dt>Asked for</dt>
      <dd>{request.scope === "call" ? "one call" : `this ${request.scope}`}</dd>
    </dl>
  );
}

const VERBS = { edit: "Edit", create: "Create", delete: "Delete", rename: "Rename" };

function File({ file, approval, choosable }: { file: ProposedFile; approval: PendingApproval; choosable: boolean }) {
  const { approvalId } = approval.params;
  const name = revealed(file.newPath ? `${file.path} → ${file.newPath}` : file.path);
  return (
    <>
      <div class="row file">
        <span class="path">
          {VERBS[file.kind]} {name}
        </span>
        {file.diff && (
          <IconButton
            icon="diff"
            label="Open in the diff editor"
            onClick={() => act("openDiff", approvalId, file.uri)}
          />
        )}
      </div>
      {file.hunks.map((hunk) => {
        const skipped = approval.skippedHunks.includes(hunk.id);
        return (
          <div class={skipped ? "hunk skipped" : "hunk"}>
            {choosable && (
              <label class="row">
                <input type="checkbox" checked={!skipped} onChange={() => act("toggleHunk", approvalId, hunk.id)} />
                <span class="fill">{hunk.diff ? `Line ${hunk.oldStart}` : "The whole file"}</span>
                <LineCounts added={hunk.newLines} removed={hunk.oldLines} />
              </label>
            )}
            {hunk.diff && <Diff lines={closeUp(hunk)} />}
          </div>
        );
      })}
    </>
  );
}

/** With one line of context: the side bar is small, and the diff editor has the rest. */
function closeUp(hunk: HunkView): string[] {
  const lines = hunkLines(hunk.diff).slice(1);
  const isChange = (line: string) => !line.startsWith(" ");
  const shown = lines.slice(Math.max(lines.findIndex(isChange) - 1, 0), lines.findLastIndex(isChange) + 2);
  return shown.filter((line) => isChange(line) || line.trim());
}

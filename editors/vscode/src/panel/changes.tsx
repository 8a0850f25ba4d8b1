import type { ChangedFile } from "../protocol";
import { focusComposer, Icon, IconButton } from "./controls";
import { LineCounts } from "./diff";
import { act } from "./host";
import { revealed } from "./text";

const ICONS = { edit: "diff-modified", create: "diff-added", delete: "diff-removed", rename: "diff-renamed" };

/** The last turn's files that the user has neither kept nor taken back. */
export function Changes({ files }: { files: ChangedFile[] }) {
  function keep(kept: ChangedFile[]) {
    act(
      "keepFiles",
      kept.map(({ uri }) => uri),
    );
    focusComposer();
  }

  return (
    <section class="changes" aria-label="Changes to review">
      <header class="row">
        <b class="fill">{files.length === 1 ? "1 file" : `${files.length} files`}</b>
        <button class="secondary" onClick={() => act("reviewFiles", null)}>
          Review
        </button>
        <button class="secondary" onClick={() => keep(files)}>
          Keep all
        </button>
      </header>
      <ul>
        {files.map((file) => (
          <li key={file.uri} class="row">
            <button class="quiet fill" title={file.path} onClick={() => act("reviewFiles", file.uri)}>
              <Icon name={ICONS[file.kind]} />
              <span class="fill">{revealed(file.path)}</span>
            </button>
            <LineCounts added={file.added} removed={file.removed} />
            <IconButton icon="check" label={`Keep ${file.path}`} onClick={() => keep([file])} />
            <IconButton icon="discard" label={`Take back ${file.path}`} onClick={() => act("takeBackFile", file.uri)} />
          </li>
        ))}
      </ul>
    </section>
  );
}

import { useState } from "preact/hooks";
import type { Chip, PanelState } from "../panel-api";
import { focusComposer, Icon, IconButton } from "./controls";
import { act } from "./host";

const ICONS = { file: "file", selection: "list-selection", output: "terminal", image: "file-media" };

function change(action: "removeChip" | "attachOffered", chip: Chip) {
  act(action, chip.id);
  focusComposer();
}

export function AttachedChip({ chip, imageFolder }: { chip: Chip; imageFolder: string }) {
  // A browser cannot draw every format that can be sent.
  const [canDraw, setCanDraw] = useState(true);
  return (
    <span class="chip" title={chip.label}>
      {chip.thumbnail && canDraw ? (
        <img src={`${imageFolder}/${chip.thumbnail}`} alt="" draggable={false} onError={() => setCanDraw(false)} />
      ) : (
        <Icon name={ICONS[chip.kind]} />
      )}
      <span class="fill">{chip.label}</span>
      <IconButton icon="close" label={`Remove ${chip.label}`} onClick={() => change("removeChip", chip)} />
    </span>
  );
}

export function OutputOffer({ chip }: { chip: Chip }) {
  return (
    <div class="offer row" role="status">
      <Icon name="terminal" />
      <span class="fill" title={chip.label}>
        {chip.label}
      </span>
      <button class="secondary" onClick={() => change("attachOffered", chip)}>
        Attach output
      </button>
      <IconButton icon="close" label="Discard the output" onClick={() => change("removeChip", chip)} />
    </div>
  );
}

export function ActiveFile({ file }: { file: NonNullable<PanelState["activeFile"]> }) {
  return (
    <button
      class="quiet active-file"
      aria-pressed={file.included}
      title={`The file's name and the cursor's line are ${file.included ? "sent" : "not sent"} with your message`}
      onClick={() => act("toggleActiveFile")}
    >
      <Icon name={file.included ? "eye" : "eye-closed"} />
      <span class="fill">{file.label}</span>
    </button>
  );
}

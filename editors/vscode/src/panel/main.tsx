import { render } from "preact";
import type { PanelState, ToPanel } from "../panel-api";
import { App } from "./app";
import { acceptDrops } from "./attaching";
import { focusComposer } from "./controls";
import { act, connect } from "./host";
import { Items } from "./items";

let state: PanelState = {
  connection: { state: "starting" },
  status: null,
  running: false,
  approvals: [],
  asks: [],
  chips: [],
  activeFile: null,
  history: [],
  returned: [],
  imageFolder: "",
  changes: [],
};
let items = new Items();
let connected = false;
let wantsFocus = false;

function receive(message: ToPanel): void {
  if (message.type === "state") state = { ...state, ...message.state };
  if (message.type === "focus") wantsFocus = true;
  if (message.type === "entries") {
    if (message.replace) items = new Items();
    for (const entry of message.entries) items.add(entry);
  }
  draw();
}

function draw(): void {
  const root = document.getElementById("panel");
  if (!connected || !root) return;
  render(<App state={state} items={items.all} />, root);
  if (wantsFocus) focusComposer();
  wantsFocus = false;
}

// Whoever has another use for the key, such as closing a list, prevents this.
document.addEventListener("keydown", ({ key, defaultPrevented, isComposing }) => {
  if (key === "Escape" && state.running && !defaultPrevented && !isComposing) act("command", "stopTurn");
});

acceptDrops();

void connect(receive).then(() => {
  connected = true;
  draw();
});

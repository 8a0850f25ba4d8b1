import { useRef } from "preact/hooks";
import type { PanelState } from "../panel-api";
import type { Completion } from "../protocol";
import { ActiveFile, AttachedChip, OutputOffer } from "./chips";
import { SuggestionList, useSuggestions } from "./completion";
import { IconButton, isSubmit } from "./controls";
import { act, request, useKeptText } from "./host";

const COMMAND = /^\s*\/[\w-]+(\s|$)/;

export function Composer({ state, onSend }: { state: PanelState; onSend: () => void }) {
  const [text, setText] = useKeptText("composer");
  const input = useRef<HTMLTextAreaElement>(null);
  const suggestions = useSuggestions();
  const { shown } = suggestions;
  /** What the user had typed before they went back in the history. It returns after the next message. */
  const [setAside, putAside] = useKeptText("setAside");
  /** How far back they are, and what they have made of the messages there. */
  const recalled = useRef({ depth: setAside ? 1 : 0, edited: new Map<number, string>() });
  /** What the user has pasted into this draft. An `@path` in it attaches nothing. */
  const pasted = useRef<string[]>([]);
  const attached = state.chips.filter((chip) => !chip.offered);

  function write(next: string, cursor = next.length) {
    setText(next);
    if (!input.current) return;
    input.current.value = next;
    input.current.setSelectionRange(cursor, cursor);
  }

  async function send() {
    const sent = input.current?.value ?? "";
    if (!sent.trim() && !attached.length) return;
    write(recalled.current.depth ? setAside : "");
    putAside("");
    suggestions.close();
    recalled.current = { depth: 0, edited: new Map() };
    onSend();
    const [ask] = state.asks;
    const untyped = pasted.current.splice(0);
    if (ask && sent.trim() && !COMMAND.test(sent)) act("answer", ask.askId, sent.trim());
    else if ((await request("send", sent, untyped)).failed) {
      pasted.current.push(...untyped);
      write([sent, input.current?.value].filter(Boolean).join("\n"));
    }
  }

  function pick(item: Completion) {
    if (!shown || !text.startsWith(shown.before)) return;
    const head = `${shown.before.slice(0, shown.before.length - shown.replaces.length)}${item.text} `;
    write(head + text.slice(shown.before.length).replace(/^ /, ""), head.length);
    suggestions.close();
    if (head === `${item.text} ` && head.startsWith("/")) void suggestions.update(head);
  }

  function recall(step: 1 | -1): boolean {
    const depth = recalled.current.depth + step;
    if (depth < 0 || depth > state.history.length) return false;
    const { depth: from, edited } = recalled.current;
    edited.set(from, input.current?.value ?? text);
    recalled.current.depth = depth;
    write(edited.get(depth) ?? (depth ? (state.history.at(-depth) ?? "") : setAside));
    if (!from || !depth) putAside(depth ? (edited.get(0) ?? "") : "");
    return true;
  }

  function suggestionKey(event: KeyboardEvent, field: HTMLTextAreaElement): boolean {
    if (!shown) return false;
    const fresh = shown.before === field.value.slice(0, field.selectionStart);
    const selected = shown.items[shown.selected];
    const item = fresh ? (selected ?? shown.items[0]) : undefined;
    if (event.key === "ArrowDown" || event.key === "ArrowUp") suggestions.move(event.key === "ArrowDown" ? 1 : -1);
    else if (event.key === "Escape") suggestions.close();
    else if (event.key === "Tab" && !event.shiftKey) {
      if (item) pick(item);
    } else if (isSubmit(event) && selected && item && item.text !== shown.replaces) pick(item);
    else return false;
    return true;
  }

  function draftKey(event: KeyboardEvent, field: HTMLTextAreaElement): boolean {
    const browsing = recalled.current.depth > 0 && field.selectionStart === field.value.length;
    if (event.shiftKey) return false;
    if (event.key === "ArrowUp") return (browsing || field.selectionEnd === 0) && recall(1);
    if (event.key === "ArrowDown") return browsing && recall(-1);
    if (isSubmit(event)) void send();
    return isSubmit(event);
  }

  return (
    <div class="composer">
      {state.chips
        .filter((chip) => chip.offered)
        .map((chip) => (
          <OutputOffer key={chip.id} chip={chip} />
        ))}
      <div class="box">
        {shown && <SuggestionList shown={shown} onPick={pick} />}
        {attached.length > 0 && (
          <div class="chips">
            {attached.map((chip) => (
              <AttachedChip key={chip.id} chip={chip} />
            ))}
          </div>
        )}
        <textarea
          id="composer"
          ref={input}
          rows={1}
          aria-label="Message"
          aria-autocomplete="list"
          aria-controls={shown ? "suggestions" : undefined}
          aria-activedescendant={shown && shown.selected >= 0 ? `suggestion-${shown.selected}` : undefined}
          placeholder={
            state.asks.length
              ? "Your answer…"
              : state.running
                ? "Send to interrupt, Esc to stop"
                : "Ask, / for commands, @ for files"
          }
          value={text}
          onBlur={suggestions.close}
          onPaste={({ clipboardData }) => pasted.current.push(clipboardData?.getData("text/plain") ?? "")}
          onInput={({ currentTarget: field }) => {
            if (!field.value) pasted.current = [];
            setText(field.value);
            void suggestions.update(field.value.slice(0, field.selectionStart));
          }}
          onKeyDown={(event) => {
            if (event.isComposing) return;
            if (suggestionKey(event, event.currentTarget) || draftKey(event, event.currentTarget))
              event.preventDefault();
          }}
        />
        <div class="row">
          <span class="fill">{state.activeFile && <ActiveFile file={state.activeFile} />}</span>
          {state.running && (
            <IconButton icon="stop-circle" label="Stop the turn" onClick={() => act("command", "stopTurn")} />
          )}
          <IconButton
            icon="send"
            label="Send"
            disabled={!text.trim() && !attached.length}
            onClick={() => void send()}
          />
        </div>
      </div>
    </div>
  );
}

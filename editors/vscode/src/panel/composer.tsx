import { useLayoutEffect, useRef } from "preact/hooks";
import type { Delivery, PanelState } from "../panel-api";
import type { Completion } from "../protocol";
import { allAttached, pasteImages } from "./attaching";
import { ActiveFile, AttachedChip, OutputOffer } from "./chips";
import { SuggestionList, useSuggestions } from "./completion";
import { IconButton, isSubmit } from "./controls";
import { act, request, useKeptText } from "./host";

const COMMAND = /^\s*\/\w[\w.:-]*(\s|$)/;

function placeholderFor({ asks, running }: PanelState): string {
  if (asks.length) return "Your answer…";
  return running ? "Enter steers, Alt+Enter queues" : "Ask, / for commands, @ for files";
}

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
  const isEmpty = !text.trim() && !attached.length;
  const steers = state.running && !state.asks.length;
  /** The host lists a returned text until it has heard that the draft has it. */
  const restored = useRef(new Set<string>());

  useLayoutEffect(() => {
    const fresh = state.returned.filter(({ id }) => !restored.current.has(id));
    if (fresh.length) putBack(fresh);
    for (const { id } of fresh) {
      restored.current.add(id);
      act("restored", id);
    }
  }, [state.returned]);

  function write(next: string, cursor = next.length) {
    setText(next);
    if (!input.current) return;
    input.current.value = next;
    input.current.setSelectionRange(cursor, cursor);
  }

  /** They go before what has been typed since, and the cursor stays where it was in that. */
  function putBack(messages: { text: string; pasted: string[] }[]) {
    const typed = input.current?.value ?? "";
    const afterCursor = typed.length - (input.current?.selectionEnd ?? 0);
    const whole = [...messages.map((message) => message.text), typed].filter(Boolean).join("\n\n");
    pasted.current.push(...messages.flatMap((message) => message.pasted));
    suggestions.close();
    write(whole, whole.length - afterCursor);
  }

  async function send(wanted: Delivery) {
    const sent = input.current?.value ?? "";
    if (!sent.trim() && !attached.length) return;
    write(recalled.current.depth ? setAside : "");
    putAside("");
    suggestions.close();
    recalled.current = { depth: 0, edited: new Map() };
    onSend();
    const [ask] = state.asks;
    const untyped = pasted.current.splice(0);
    const isCommand = COMMAND.test(sent);
    const isForTheQuestion = ask !== undefined && wanted !== "queue";
    if (isForTheQuestion && sent.trim() && !isCommand) {
      act("answer", ask.askId, sent.trim());
      return;
    }
    await allAttached();
    // A command in place of an answer, such as /model, must not wait for that answer.
    const reply = await request("send", sent, untyped, isForTheQuestion && isCommand ? "interrupt" : wanted);
    if (reply.failed) putBack([{ text: sent, pasted: untyped }]);
  }

  function paste(event: ClipboardEvent) {
    if (!event.clipboardData) return;
    if (pasteImages(event.clipboardData)) event.preventDefault();
    else pasted.current.push(event.clipboardData.getData("text/plain"));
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
    const lastWaiting = state.status?.waiting?.at(-1);
    if (event.shiftKey) return false;
    if (event.key === "ArrowUp" && !field.value && lastWaiting) {
      act("withdraw", lastWaiting.id);
      return true;
    }
    if (event.key === "ArrowUp") return (browsing || field.selectionEnd === 0) && recall(1);
    if (event.key === "ArrowDown") return browsing && recall(-1);
    if (isSubmit(event)) void send(event.altKey ? "queue" : "steer");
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
              <AttachedChip key={chip.id} chip={chip} imageFolder={state.imageFolder} />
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
          placeholder={placeholderFor(state)}
          value={text}
          onBlur={suggestions.close}
          onPaste={paste}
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
          <IconButton icon="attach" label="Attach a file or an image" onClick={() => act("command", "chooseFiles")} />
          {state.running && (
            <IconButton icon="stop-circle" label="Stop the turn (Esc)" onClick={() => act("command", "stopTurn")} />
          )}
          {state.running && (
            <IconButton
              icon="watch"
              label="Send after this turn (Alt+Enter)"
              disabled={isEmpty}
              onClick={() => void send("queue")}
            />
          )}
          <IconButton
            icon="send"
            label={steers ? "Send at the next step (Enter)" : "Send"}
            disabled={isEmpty}
            onClick={() => void send("steer")}
          />
        </div>
      </div>
    </div>
  );
}

import type { WaitingMessage } from "../protocol";
import { focusComposer, IconButton } from "./controls";
import { act } from "./host";

const WHEN = { steer: "At the next step", queue: "After this turn" };

/** The messages that were sent during the turn, and that the model has not read yet. */
export function Waiting({ messages, isBlocked }: { messages: WaitingMessage[]; isBlocked: boolean }) {
  function takeBack(id: string) {
    act("withdraw", id);
    focusComposer();
  }

  return (
    <section class="waiting" aria-label="Waiting messages">
      <ul>
        {messages.map(({ id, text, delivery }) => (
          <li key={id} class="row">
            <span class="muted">{WHEN[delivery]}</span>
            <span class="fill" title={text}>
              {text}
            </span>
            <IconButton icon="edit" label={`Take back: ${text}`} onClick={() => takeBack(id)} />
          </li>
        ))}
      </ul>
      {isBlocked && <p class="muted">The turn goes on when you have answered above.</p>}
    </section>
  );
}

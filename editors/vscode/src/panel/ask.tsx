import type { AskParams } from "../protocol";
import { focusComposer, Icon, isSubmit, useArmed } from "./controls";
import { act, useKeptText } from "./host";
import { Markdown } from "./markdown";

export function Ask({ ask: { askId, markdown, choices } }: { ask: AskParams }) {
  const [text, setText] = useKeptText(askId);
  const armed = useArmed();

  function answer(given: string | null) {
    act("answer", askId, given);
    focusComposer();
  }

  return (
    <section class="question ask" aria-label="Question">
      <header>
        <Icon name="question" />
        <Markdown text={markdown} />
      </header>
      <footer>
        {choices && (
          <div class="choices">
            {choices.map((choice) => (
              <button
                class="secondary"
                disabled={!armed}
                onClick={({ detail }) => {
                  if (detail < 2) answer(choice);
                }}
              >
                {choice}
              </button>
            ))}
          </div>
        )}
        <textarea
          rows={1}
          aria-label="Your answer"
          placeholder={choices?.length ? "Or type an answer…" : "Your answer…"}
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
          onKeyDown={(event) => {
            if (!isSubmit(event)) return;
            event.preventDefault();
            if (text.trim()) answer(text.trim());
          }}
        />
        <div class="buttons">
          <button class="primary" disabled={!text.trim()} onClick={() => answer(text.trim())}>
            Answer
          </button>
          <button class="secondary" disabled={!armed} onClick={() => answer(null)}>
            Cancel
          </button>
        </div>
      </footer>
    </section>
  );
}

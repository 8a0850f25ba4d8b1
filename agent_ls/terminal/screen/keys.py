"""Says what each key does. Line editing is prompt_toolkit's own."""

from prompt_toolkit.filters import Condition, is_searching
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.key_binding.bindings.named_commands import get_by_name
from prompt_toolkit.keys import Keys

from agent_ls.terminal.screen.panels import ENTER
from agent_ls.terminal.screen.repl import ScreenRepl


def key_bindings(repl: ScreenRepl) -> KeyBindings:
    keys, area, draft = KeyBindings(), repl.area, repl.area.draft
    in_panel = Condition(lambda: area.panel is not None)
    asking = Condition(lambda: area.question is not None) & ~in_panel
    writing = ~in_panel & ~asking & ~is_searching
    empty = Condition(lambda: not draft.buffer.text)
    has_waiting = Condition(lambda: bool(area.chat.status.waiting))
    may_queue = Condition(lambda: area.chat.running is not None and not draft.can_be_completed)
    at_end_of_input = empty | Condition(lambda: draft.in_open_fence and draft.buffer.text.endswith("\n"))

    def to_panel(event: KeyPressEvent) -> None:
        key = event.key_sequence[0].key
        if area.panel and key != Keys.BracketedPaste:
            name = key.value if isinstance(key, Keys) else key
            area.panel.press(ENTER if key == Keys.ControlJ else name)

    def complete(event: KeyPressEvent) -> None:
        if draft.buffer.complete_state and draft.buffer.complete_state.completions:
            draft.buffer.complete_next()
        else:
            event.app.create_background_task(draft.complete_first())

    def escape(event: KeyPressEvent) -> None:
        if draft.buffer.complete_state:
            draft.buffer.cancel_completion()
        else:
            repl.stop()

    def edit_or_go_to_the_end(event: KeyPressEvent) -> None:
        if [press.key for press in event.previous_key_sequence] == [Keys.ControlX]:
            repl.edit_draft()
        else:
            get_by_name("end-of-line").call(event)

    keys.add(Keys.Any, filter=in_panel, eager=True)(to_panel)
    keys.add("c-c", eager=True)(lambda event: repl.interrupt())
    keys.add("c-l", eager=True)(lambda event: event.app.renderer.clear())
    keys.add("c-z", eager=True)(lambda event: event.app.suspend_to_background())
    keys.add("s-tab")(lambda event: repl.cycle_mode())
    keys.add("c-g", filter=~in_panel)(lambda event: repl.submit("/run"))

    keys.add("enter", filter=asking)(lambda event: repl.take_answer())
    keys.add("c-d", filter=asking & Condition(lambda: not area.answer.text))(lambda event: repl.leave(0))
    keys.add("escape", filter=asking, eager=True)(lambda event: repl.stop())
    keys.add(Keys.BracketedPaste, filter=asking)(lambda event: area.answer.insert_text(" ".join(event.data.split())))

    keys.add("enter", filter=writing)(lambda event: repl.take_draft())
    keys.add("escape", "enter", filter=writing)(lambda event: draft.buffer.insert_text("\n"))
    keys.add("escape", filter=writing)(escape)
    keys.add("tab", filter=writing)(complete)
    keys.add("tab", filter=writing & may_queue & ~empty)(lambda event: repl.take_draft("queue"))
    keys.add("up", filter=writing & empty & has_waiting)(lambda event: repl.take_back_the_last())
    keys.add("c-v", filter=writing)(lambda event: repl.paste_image())
    # As one sequence, the two keys would have to come within the short wait that Esc needs.
    keys.add("c-x", filter=writing, eager=True)(lambda event: None)
    keys.add("c-e", filter=writing)(edit_or_go_to_the_end)
    keys.add("c-o", filter=~in_panel)(lambda event: repl.unfold())
    keys.add("c-k", filter=writing & empty)(lambda event: repl.open_palette())
    keys.add("c-d", filter=writing & at_end_of_input)(lambda event: repl.leave(0))
    keys.add(Keys.BracketedPaste, filter=writing)(lambda event: draft.paste(event.data))
    return keys

"""Shows a turn in an editor that has no plugin, by the standard messages alone."""

import tempfile
from pathlib import Path

from lsprotocol import types

from agent_ls.lsp.transport import Protocol
from agent_ls.ports import is_this_machine, model_and_place
from agent_ls.protocol.base import well_formed
from agent_ls.protocol.events import Event, Notice, PhaseChanged, ReplyEnded, Status, TextDelta, TurnEnded

_LEVELS = {"info": types.MessageType.Info, "warning": types.MessageType.Warning, "error": types.MessageType.Error}
_SHORT_ANSWER = 160


class MessageView:
    def __init__(self, protocol: Protocol, capabilities: types.ClientCapabilities) -> None:
        self._protocol = protocol
        window = capabilities.window
        self._opens_documents = bool(window and window.show_document and window.show_document.support)
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._text = ""
        self._location: str | None = None

    def show(self, event: Event, turn_id: str | None) -> None:
        if isinstance(event, Status) and event.location not in (None, self._location):
            self._location = event.location
            if event.location and not is_this_machine(event.location):
                self._say(f"The model is {model_and_place(event.model, event.location)}.")
        elif isinstance(event, TextDelta):
            self._text += event.text
        elif isinstance(event, ReplyEnded) and event.calls:
            self._text = ""  # Only the last reply is the answer.
        elif isinstance(event, Notice):
            self._say(event.text, _LEVELS[event.level])
        elif isinstance(event, PhaseChanged):
            self._say(event.text)
        elif isinstance(event, TurnEnded):
            answer, self._text = well_formed(self._text).strip(), ""
            if event.stop_reason == "cancelled":
                self._say("Stopped.")
            elif answer and not self._show_as_document(answer, f"answer-{turn_id}.md"):
                self._say(answer)

    def close(self) -> None:
        if self._folder:
            self._folder.cleanup()

    def _say(self, text: str, level: types.MessageType = types.MessageType.Info) -> None:
        self._protocol.notify(types.WINDOW_SHOW_MESSAGE, types.ShowMessageParams(level, f"agent-ls: {text}"))

    def _show_as_document(self, answer: str, name: str) -> bool:
        """Many editors cut a message to one line, so a long answer becomes a document."""
        if not self._opens_documents or (len(answer) <= _SHORT_ANSWER and "\n" not in answer):
            return False
        try:
            self._folder = self._folder or tempfile.TemporaryDirectory(prefix="agent-ls-", ignore_cleanup_errors=True)
            path = Path(self._folder.name, name)
            path.touch(mode=0o600)
            path.write_text(f"{answer}\n", "utf-8")
        except OSError:
            return False
        self._protocol.send_request(
            types.WINDOW_SHOW_DOCUMENT, types.ShowDocumentParams(path.as_uri(), take_focus=False)
        )
        return True

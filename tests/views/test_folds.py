"""Every screen folds the same events into the same items.

Each file in `fixtures/` holds the `entries` that a client receives, the `view` that they make, and the lines
that the plain terminal has `printed` for them. It may also hold the lines of the `resumed` conversation.
"""

import io
import json
import subprocess
from pathlib import Path

import pytest

from agent_ls.acp.folders import Folders
from agent_ls.acp.view import View
from agent_ls.protocol.events import Entry, Status
from agent_ls.protocol.joining import JoinedEntries
from agent_ls.protocol.log import without_redone
from agent_ls.terminal.printer import Printer
from agent_ls.terminal.text import Writer
from agent_ls.terminal.transcript import Transcript
from tests.support.acp_editor import Reply
from tests.support.requirements import REPOSITORY, absent, program

HERE = Path(__file__).parent
FIXTURES = {path.stem: json.loads(path.read_text()) for path in sorted(HERE.glob("fixtures/*.json"))}
on_every_fixture = pytest.mark.parametrize("name", FIXTURES)


def entries_of(name):
    return [Entry.model_validate(entry) for entry in FIXTURES[name]["entries"]]


def as_snapshot(entries):
    stored = [entry for entry in entries if entry.event.type not in ("status", "conversation_changed")]
    return without_redone(JoinedEntries(stored).as_list())


def as_live(entries):
    """A client that hears of `conversation_changed` starts again from a snapshot."""
    live = []
    for entry in entries:
        live = as_snapshot(live) if entry.event.type == "conversation_changed" else [*live, entry]
    return live


def fold_in(command, entries):
    text = json.dumps([entry.to_wire() for entry in entries])
    return json.loads(subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout)


@pytest.fixture
def terminal_fold():
    def fold(entries):
        transcript = Transcript()
        for entry in entries:
            transcript.add(entry)
        return [
            vars(item)
            | {
                "outcome": item.outcome and item.outcome.to_wire(),
                "blocks": [block.to_wire() for block in item.blocks],
                "open": item.is_open,
                "takenBack": item.is_taken_back,
            }
            for item in transcript.items
        ]

    return fold


@pytest.fixture(scope="module")
def vscode_fold(tmp_path_factory):
    node = program("node")
    esbuild = REPOSITORY / "editors/vscode/node_modules/.bin/esbuild"
    if not esbuild.exists():
        absent("npm ci has not been run in editors/vscode")
    bundle = tmp_path_factory.mktemp("views") / "fold.cjs"
    subprocess.run([esbuild, HERE / "fold.mjs", "--bundle", "--platform=node", f"--outfile={bundle}"], check=True)
    return lambda entries: fold_in([node, bundle], entries)


@pytest.fixture
def neovim_fold(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    command = [program("nvim", "neovim"), "--clean", "-l", HERE / "fold.lua", REPOSITORY / "editors/neovim"]
    return lambda entries: fold_in(command, entries)


def state_of(item):
    outcome = item.get("outcome")
    if item.get("open"):
        return "open"
    if item["kind"] == "notice":
        return item["level"]
    if item["kind"] != "tool":
        return "done"
    if not outcome:
        return "abandoned"
    if outcome["type"] == "tool_cancelled":
        return outcome["source"]
    return "failed" if outcome["isError"] else "done"


def in_fixture_form(item):
    outcome = item.get("outcome") or {}
    is_call = item["kind"] == "tool"
    fields = {
        "id": item["id"],
        "kind": item["kind"],
        "state": state_of(item),
        "text": item["summary"] if is_call else item["text"],
        "output": item["text"] if is_call and item.get("open") else None,
        "result": outcome.get("headline") or outcome.get("reason"),
        "blocks": [block["code"] for block in item.get("blocks") or ()],
        "takenBack": item.get("takenBack"),
    }
    return {name: value for name, value in fields.items() if value}


@on_every_fixture
def test_a_fixture_holds_only_fields_of_the_protocol(name):
    known = [entry.model_dump(by_alias=True, exclude_unset=True) for entry in entries_of(name)]
    assert known == FIXTURES[name]["entries"]


@on_every_fixture
@pytest.mark.parametrize("delivered", [as_live, as_snapshot])
@pytest.mark.parametrize("screen", ["terminal", "vscode", "neovim"])
def test_a_screen_folds_the_entries_into_the_view(request, screen, delivered, name):
    fold = request.getfixturevalue(f"{screen}_fold")
    items = fold(delivered(entries_of(name)))
    assert [in_fixture_form(item) for item in items] == FIXTURES[name]["view"]


@pytest.fixture
def output():
    return io.StringIO()


@pytest.fixture
def printer(output):
    writer = Writer(output)
    return Printer(writer, writer)


@on_every_fixture
def test_the_plain_terminal_prints_the_entries(printer, output, name):
    for entry in entries_of(name):
        printer.show(entry)
    assert output.getvalue().splitlines() == FIXTURES[name]["printed"]


@pytest.mark.parametrize("name", [name for name, fixture in FIXTURES.items() if "resumed" in fixture])
def test_the_plain_terminal_prints_a_resumed_conversation(printer, output, name):
    printer.replay(as_snapshot(entries_of(name)))
    assert output.getvalue().splitlines() == FIXTURES[name]["resumed"]


@pytest.mark.parametrize("name", [name for name in FIXTURES if name.startswith("calls_")])
def test_an_acp_editor_gets_a_row_for_each_call(root, name):
    idle = Status(
        conversation_id="c", workspace="", mode="auto", tool_count=0, context_tokens=0, context_estimated=True
    )
    updates = Reply()
    view = View(
        lambda update: updates.append(update.model_dump(by_alias=True, exclude_none=True)), Folders((root,)), idle
    )
    for entry in entries_of(name):
        view.show(entry.event)
    statuses = {"open": "in_progress", "done": "completed"}
    calls = [item for item in FIXTURES[name]["view"] if item["kind"] == "tool"]
    expected = [(call["text"], statuses.get(call["state"], "failed")) for call in calls]
    assert [(row["title"], row["status"]) for row in updates.calls] == expected

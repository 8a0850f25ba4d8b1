"""What real VS Code does with an edit is what is reported, and no other byte changes."""

import re
import threading

import pytest
from playwright.sync_api import expect

from tests.support.model_server import ModelServer, Reply, edit, read, say
from tests.support.vscode_server import eventually
from tests.support.vscode_window import DIRTY, Window, propose

pytest_plugins = ["tests.support.vscode_fixtures"]


@pytest.fixture(scope="module")
def model():
    server = ModelServer()
    yield server
    server.stop()
    assert server.problems == []


@pytest.fixture(scope="module")
def shared_window(chromium, code_server, model, tmp_path_factory):
    code_server.configure(
        {
            "agentLs.baseUrl": model.url,
            "agentLs.model": "scripted",
            "files.readonlyInclude": {"**/locked*": True},
            "[markdown]": {"files.trimTrailingWhitespace": True},
            "[ini]": {"files.encoding": "windows1252"},
        }
    )
    window = Window(chromium, code_server, tmp_path_factory.mktemp("project").resolve())
    yield window
    window.close()


@pytest.fixture
def window(shared_window, tmp_path):
    shared_window.start_afresh()
    yield shared_window
    shared_window.page.screenshot(path=tmp_path / "end.png")


def make_edit(window, model, name, old, new):
    propose(window, model, name, edit(name, old, new))
    window.button("Allow once").click()
    window.expect_reply("Finished.")
    return model.results[-1]


def first_line(window, name):
    return window.editor(name).locator(".view-line", has_text=re.compile(r"a\s=\s"))


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("undecodable.txt", b"a = 1\nname = Zo\xeb\n"),
        ("mixed.txt", b"a = 1\r\nb\nc\r\n"),
        ("marked.txt", b"\xef\xbb\xbfa = 1\r\nb\r\n"),
        ("wide.txt", "a = 1\nZoë\n".encode("utf-16")),
        ("western.ini", b"a = 1\nname = Zo\xeb\n"),
    ],
)
def test_an_edit_and_its_undo_leave_every_other_byte(window, model, name, data):
    path = window.root / name
    path.write_bytes(data)
    window.open(name)
    assert make_edit(window, model, name, "a = 1", "a = 2") == f"Edited {name} (+1 -1 lines)."
    assert path.read_bytes() == data.replace(b"1", b"2")
    expect(first_line(window, name)).to_contain_text("2")
    window.send("/undo")
    expect(window.transcript).to_contain_text(f"Restored {name}")
    assert path.read_bytes() == data
    expect(first_line(window, name)).to_contain_text("1")
    expect(window.tab(name)).not_to_have_class(DIRTY)


@pytest.mark.parametrize("in_front", [True, False])
def test_an_edit_to_a_read_only_editor_is_not_made(window, model, in_front):
    path = window.open(f"locked-{in_front}.txt", "old\n")
    if not in_front:
        window.tab(path.name).dblclick()
        window.open("other.txt", "other\n")
    assert "Nothing was changed" in make_edit(window, model, path.name, "old", "new")
    assert path.read_text() == "old\n"
    window.focus_by_tab(path.name)
    window.expect_text(path.name, "old\n")


def test_a_save_that_gives_up_is_reported(window, model):
    path = window.open("hooked.md", "old\n")
    window.tab(path.name).dblclick()
    window.open("busy.txt", "busy\n")
    is_typing, asked = threading.Event(), len(model.requests)
    model.script(read(path.name), Reply([is_typing, *edit(path.name, "old", "new").frames]), say("Finished."))
    window.send("/mode auto")  # Answering an approval would take the keyboard away.
    expect(window.status_bar).to_contain_text("auto")
    window.send("Change it.")
    window.focus_editor("busy.txt")
    window.keyboard.type("x")
    is_typing.set()
    eventually(lambda: window.keyboard.type("x") or len(model.requests) == asked + 3)
    window.expect_reply("Finished.")
    assert "not saved" in model.results[-1]
    assert path.read_text() == "old\n"
    expect(window.tab(path.name)).to_have_class(DIRTY)
    window.send("/mode manual")


def test_undo_after_the_editors_own_undo_brings_the_disk_along(window, model):
    path = window.open("twice.txt", "old\n")
    make_edit(window, model, path.name, "old", "new")
    window.focus_by_tab(path.name)
    window.keyboard.press("Control+z")
    expect(window.tab(path.name)).to_have_class(DIRTY)
    window.send("/undo")
    expect(window.transcript).to_contain_text("Took back")
    assert path.read_text() == "old\n"
    expect(window.tab(path.name)).not_to_have_class(DIRTY)
    window.send("/redo")
    window.expect_reply("Finished.")
    expect(window.transcript).to_contain_text("Brought back")
    assert path.read_text() == "new\n"

"""The workspace as an ACP editor has it. The user's text is never lost."""

import pytest

from tests.support import acp_editor
from tests.support.acp_editor import choose
from tests.support.model_server import call, edit, read, say

attach = acp_editor.attach
LINES = "one\n\n\n\nfive\n"


@pytest.fixture
def does(model):
    async def does(editor, *replies):
        """Gives what the model is told of the last call."""
        model.script(*replies, say("ok"))
        await editor.says("go")
        return model.results[-1]

    return does


async def test_unsaved_text_is_seen_edited_and_restored(attach, does, write):
    path = write("a.py", "saved\n")
    editor = await attach("--auto")
    editor.unsaved[path], editor.saves = "\ufefftyped\r\nmore\r\n", False
    assert await does(editor, read("a.py")) == "1\ttyped\n2\tmore"
    assert await does(editor, call("grep", pattern="typed")) == "a.py\n  1: typed"
    await does(editor, edit("a.py", "more", "less\nstill"))
    assert editor.unsaved[path] == "\ufefftyped\r\nless\r\nstill\r\n"
    assert path.read_text() == "saved\n"
    await editor.says("/undo")
    assert editor.unsaved[path] == "\ufefftyped\r\nmore\r\n"
    for removal in (call("delete", path="a.py"), call("rename", path="a.py", new_path="b.py")):
        assert "a.py has unsaved changes" in await does(editor, removal)
    del editor.unsaved[path]
    assert await does(editor, call("grep", pattern="typed|saved")) == "a.py\n  1: saved"


async def test_what_the_user_types_meanwhile_is_kept(attach, does, write):
    path = write("a.py", LINES)
    editor = await attach()

    def types(text, *, after_reads=0):
        def countdown():
            if (left.pop() if left else 0) == 0:
                editor.unsaved[path], editor.after_read = text, None

        def answer(request):
            editor.after_read = countdown if left else countdown()
            return choose("Allow once")(request)

        left = list(range(after_reads))
        return answer

    editor.will_answer(types("one\n\n\n\nFIVE\n"))
    await does(editor, read("a.py"), edit("a.py", "one", "1"))
    assert path.read_text() == "1\n\n\n\nFIVE\n"

    editor.will_answer(types("mine\n\n\n\nFIVE\n"))
    assert "their text was kept" in await does(editor, read("a.py"), edit("a.py", "1", "2"))
    assert editor.unsaved[path] == "mine\n\n\n\nFIVE\n"

    editor.will_answer(types("mine\n\n\n\nlate\n", after_reads=2))  # While the change is being journaled.
    await does(editor, read("a.py"), edit("a.py", "mine", "ours"))
    assert path.read_text() == "ours\n\n\n\nlate\n"

    editor.unsaved[path] = "ours, and more\n\n\n\nlate\n"
    assert "Nothing was undone" in (await editor.says("/undo")).text
    assert editor.unsaved[path] == "ours, and more\n\n\n\nlate\n"


async def test_bytes_that_an_editor_might_lose_are_kept(attach, does, write):
    editor = await attach("--auto")
    for name, text, codec in [
        ("plain", "café\nold\n", "utf-8"),
        ("crlf", "café\r\nold\r\nmixed\n", "utf-8"),
        ("bom", "café\nold\n", "utf-8-sig"),
        ("western", "café\nold\n", "cp1252"),
        ("wide", "café\r\nold\r\n", "utf-16"),
    ]:
        path = write(name, text.encode(codec))
        assert (await does(editor, read(name))).startswith("1\tcafé\n2\told")
        await does(editor, edit(name, "old", "new"))
        assert path.read_bytes() == text.replace("old", "new").encode(codec)
        await editor.says("/undo")
        assert path.read_bytes() == text.encode(codec)
    assert editor.written == ["plain", "plain"]

    editor.unsaved[write("western", b"caf\xe9\nold\n")] = "caf\ufffd\nold\ntyped\n"
    assert "has unsaved changes" in await does(editor, read("western"), edit("western", "old", "new"))


async def test_files_are_made_moved_and_deleted_and_come_back(attach, does, write, root):
    script = write("run.sh", "true\n")
    script.chmod(0o755)
    editor = await attach("--auto")
    creation, moving = call("write_file", path="new/a.py", content="x\n"), call("rename", path="new", new_path="moved")
    await does(editor, creation, moving, call("delete", path="run.sh"))
    assert editor.written == ["a.py"]
    assert (root / "moved/a.py").read_text() == "x\n"
    assert not script.exists()
    await editor.says("/undo")
    assert list(root.iterdir()) == [script]
    assert script.stat().st_mode & 0o777 == 0o755

    locked = write("locked.py", "old\n")
    result = await does(editor, read("locked.py"), edit("locked.py", "old", "new"))
    assert "(The buffer is read-only)" in result
    assert locked.read_text() == "old\n"


async def test_an_editor_that_lags_behind_the_disk_does_not_outrank_it(attach, does, write):
    path = write("a.py", "old\n")
    editor = await attach("--auto")
    await does(editor, read("a.py"))
    editor.unsaved[path] = "old\n"
    path.write_text("generated\n")
    await does(editor, read("a.py"), edit("a.py", "generated", "edited"))
    assert path.read_text() == "edited\n"
    assert editor.written == []


@pytest.mark.parametrize(("offered", "sees"), [("readTextFile", "typed"), ("writeTextFile", "saved")])
async def test_an_editor_that_offers_only_half_is_never_written_to(attach, does, write, offered, sees):
    clean, dirty = write("clean.py", "old\n"), write("dirty.py", "saved\n")
    editor = await attach("--auto", capabilities={"fs": {offered: True}})
    editor.unsaved[dirty] = "typed\n"
    await does(editor, read("clean.py"), edit("clean.py", "old", "new"))
    assert await does(editor, read("dirty.py")) == f"1\t{sees}"
    assert ("has unsaved changes" in await does(editor, edit("dirty.py", sees, "x"))) == (sees == "typed")
    assert clean.read_text() == "new\n"
    assert editor.written == []

"""An editor that does not announce `documentChanges` gets edits without a version."""

from tests.support.model_server import edit, read, say


async def edited(launch, model, write, typed=None):
    path, editor = write("f", "a\nb\n"), await launch("--auto", plugin=False)
    editor.open(path)
    editor.before_edit = typed and (lambda: editor.type(path, typed))
    model.script(read("f"), edit("f", "b", "B"), say("ok"))
    await editor.says("edit")
    return editor, editor.texts[path]


async def test_it_gets_plain_changes(launch, model, write):
    editor, text = await edited(launch, model, write)
    assert text == "a\nB\n"
    assert editor.edits[0].text_document.version is None


async def test_an_edit_that_typing_has_displaced_is_reported_and_not_sent_again(launch, model, write):
    editor, _ = await edited(launch, model, write, typed="new\na\nb\n")
    assert "may be in the wrong place" in model.results[-1]
    assert len(editor.edits) == 1

"""The real language server, driven by a pytest-lsp client."""

import asyncio
import json

import jsonschema
import psutil
import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from agent_ls.protocol.methods import CompleteParams
from agent_ls.protocol.schema import protocol_schema
from tests.support.model_server import call, edit, read, say, stall
from tests.support.user import ALLOW, never, until


def span(line, start, end):
    return types.Range(types.Position(line, start), types.Position(line, end))


@pytest.mark.parametrize(("encoding", "column"), [("utf-16", 7), ("utf-8", 9)])
async def test_an_unsaved_buffer_is_read_and_changed_by_a_minimal_versioned_edit(
    launch, model, write, encoding, column
):
    path, editor = write("dé jà/ü #1.py", "on disk\r\n"), await launch(encoding=encoding)
    editor.open(path)
    editor.type(path, "unsaved\r\n😀 = a - b\r\n")
    editor.will_answer(ALLOW)
    name = "dé jà/ü #1.py"
    model.script(call("grep", pattern="unsaved"), read(name), edit(name, "a - b\n", "a + b\n"), say("Fix", "ed."))
    turn = await editor.says("fix it")
    assert editor.initialized.capabilities.experimental == {"agent": {"version": 1}}
    assert model.results[:2] == [f"{name}\n  1: unsaved", "1\tunsaved\n2\t😀 = a - b"]
    (change,) = editor.edits
    assert change.text_document.version == 2
    assert list(change.edits) == [types.TextEdit(span(1, column, column + 1), "+")]
    assert editor.approvals[0]["changes"][0]["uri"] == path.as_uri()
    assert turn.text == "Fixed."
    assert editor.saves == []
    assert path.read_bytes() == b"on disk\r\n"

    schema = protocol_schema()
    sent = [*(("EventParams", each) for each in editor.envelopes), ("ApproveParams", editor.approvals[0])]
    for kind, value in [*sent, ("Snapshot", await editor.load())]:
        jsonschema.validate(value, schema | {"$ref": f"#/$defs/{kind}"})


async def test_a_clean_buffer_is_saved_after_each_edit(launch, model, write):
    path, editor = write("f", "a\nb\n"), await launch("--auto")
    editor.open(path)
    model.script(read("f"), edit("f", "a", "A"), edit("f", "b", "B"), say("ok"))
    await editor.says("edit")
    assert editor.saves == [path, path]
    assert path.read_text() == "A\nB\n"


async def test_a_buffer_that_opens_with_unsaved_text_is_dirty(launch, model, write):
    path, editor = write("f", "a\n"), await launch("--auto", "--allow-shell")
    editor.open(path, "restored\n")
    model.script(
        read("f"), edit("f", "restored", "x"), call("run_command", command="cat f"), call("delete", path="f"), say("ok")
    )
    await editor.says("edit")
    assert editor.texts[path] == "x\n"
    assert path.read_text() == "a\n"
    assert "unsaved changes in the editor to: f" in model.results[2]
    assert "unsaved changes" in model.results[3]


async def test_the_disk_outranks_a_clean_buffer(launch, model, write):
    path, editor = write("f", "old\n"), await launch("--auto", "--allow-shell")
    editor.open(path)
    model.script(
        call("run_command", command="printf 'new\\nline\\n' > f"), read("f"), edit("f", "line", "LINE"), say("ok")
    )
    await editor.says("go")
    assert model.results[1] == "1\tnew\n2\tline"
    assert editor.texts[path] == path.read_text() == "new\nLINE\n"


@pytest.mark.parametrize("moment", ["approval", "in flight", "in flight, to an editor that lies"])
@pytest.mark.parametrize(
    ("typed", "after", "told"),
    [("mine\na\nb\n", "mine\na\nB\n", "Edited f"), ("a\nb mine\n", "a\nb mine\n", "same lines")],
)
async def test_typing_meanwhile_is_never_lost(launch, model, write, moment, typed, after, told):
    path, editor = write("f", "a\nb\n"), await launch()
    editor.open(path)
    editor.lies_about_stale_edits = "lies" in moment
    if moment == "approval":
        editor.will_answer(lambda params: editor.type(path, typed) or ALLOW)
    else:
        editor.will_answer(ALLOW)
        editor.before_edit = lambda: editor.type(path, typed)
    model.script(read("f"), edit("f", "b", "B"), say("ok"))
    await editor.says("edit")
    assert editor.texts[path] == after
    assert path.read_text() == "a\nb\n"
    assert told in model.results[1]


async def test_what_a_save_hook_changes_is_reported(launch, model, write):
    path, editor = write("f", "x\n"), await launch("--auto")
    editor.open(path)
    editor.on_save = lambda text: text.replace("import os\n", "")
    model.script(read("f"), edit("f", "x", "import os\ny"), edit("f", "y", "os.sep"), say("ok"))
    await editor.says("edit")
    assert "-import os" in model.results[1]
    assert path.read_text() == "os.sep\n"


@pytest.mark.parametrize(("encoding", "column"), [("utf-16", 4), ("utf-8", 8)])
async def test_incremental_changes_count_lines_and_columns_as_lsp_does(launch, model, write, encoding, column):
    path, editor = write("f", "a\x0cb\u2028c\n😀😀z\n"), await launch(encoding=encoding)
    editor.open(path)
    editor.report(path, types.TextDocumentContentChangePartial(span(1, column, column), "Q"))
    model.script(read("f"), call("grep", pattern="Q"), say("ok"))
    await editor.says("read")
    assert model.results == ["1\ta\x0cb\u2028c\n2\t😀😀Qz", "f\n  2: 😀😀Qz"]


@pytest.mark.parametrize("plugin", [True, False])
async def test_open_files_can_be_renamed_and_deleted(launch, model, write, root, plugin):
    editor = await launch("--auto", plugin=plugin)
    editor.open(write("a", "A"))
    editor.open(write("b", "B"))
    model.script(call("rename", path="a", new_path="sub/c"), call("delete", path="b"), read("b"), say("ok"))
    await editor.says("go")
    assert [path.name for path in root.rglob("*")] == ["sub", "c"]
    assert len(editor.edits) == 2 * plugin
    assert "does not exist" in model.results[2]


async def test_an_editor_without_a_plugin_is_asked_by_a_message(launch, model, root):
    editor = await launch(plugin=False)
    editor.will_answer(lambda params: params.actions[0], None)
    model.script(call("write_file", path="yes", content="x\n"), call("write_file", path="no", content=""), say("ok"))
    await editor.says("write")
    assert "+x" in editor.messages[0].message
    assert [path.name for path in root.iterdir()] == ["yes"]


def _raise(params):
    raise JsonRpcException("broken", -32603)


@pytest.mark.parametrize("answer", [None, "allow", {"decision": "yes"}, {"approved": True}, _raise])
async def test_a_malformed_answer_is_a_denial(launch, model, root, answer):
    editor = await launch()
    editor.will_answer(answer)
    model.script(call("write_file", path="f", content=""), say("ok"))
    await editor.says("write")
    assert json.loads(model.results[0])["status"] == "cancelled"
    assert list(root.iterdir()) == []


async def test_sessions_can_be_cancelled_listed_and_loaded_by_another_server(launch, model):
    first = await launch()
    model.script(stall("Par", "tial"))
    turn_id = await first.send("a  long\nquestion")
    await until(lambda: first.events().text == "Partial")
    await first.cancel()
    assert (await first.ended(turn_id)).stop_reason == "cancelled"
    await first.client.shutdown_session()
    assert await first.process.wait() == 0
    second = await launch()
    (listed,) = (await second.request("agent/session/list"))["sessions"]
    assert listed["sessionId"] == first.session_id
    assert listed["title"] == "a long question"
    assert {"type": "text_delta", "text": "Partial"} in [
        each["event"] for each in (await second.load("last"))["events"]
    ]


async def test_bad_requests_get_a_sentence_and_the_server_lives(launch, model):
    editor = await launch()
    for method, params, complaint in [
        ("agent/prompt", {"text": 1}, "sessionId: Field required"),
        ("agent/prompt", {"sessionId": "x", "text": "hi", "more": {"jsonrpc": 1}}, "no open session"),
        ("agent/prompt", {"sessionId": editor.session_id, "text": " "}, "empty"),
        ("agent/session/load", {"sessionId": "nope"}, "no stored conversation"),
    ]:
        with pytest.raises(JsonRpcException, match=complaint) as raised:
            await editor.request(method, params)
        assert raised.value.code == (-32602)
        assert raised.value.data is None
    model.script(say("alive"))
    assert (await editor.says("hi")).text == "alive"


async def test_the_editors_options_apply_and_a_wrong_one_is_named(launch, model):
    model.script(say("ok"))
    await (await launch(options={"allowShell": True, "model": "named"})).says("hi")
    assert model.requests[0]["model"] == "named"
    assert model.requests[0]["tools"][-1]["function"]["name"] == "run_command"
    with pytest.raises(JsonRpcException, match="ctxSize in the editor's settings cannot be 'big'"):
        await launch(options={"ctxSize": "big"})


async def test_a_command_cannot_read_the_protocol_and_ends_with_the_editor(launch, model):
    editor = await launch("--auto", "--allow-shell")
    model.script(call("run_command", command="cat; echo waiting; sleep 60"))
    await editor.send("run")
    await editor.sees("tool_output")
    assert len((await editor.request("agent/session/list"))["sessions"]) == 1
    children = psutil.Process(editor.process.pid).children(recursive=True)
    await editor.close()
    assert children
    assert psutil.wait_procs(children, timeout=5)[1] == []


async def test_an_editor_that_vanishes_with_a_question_pending_has_denied_it(launch, model, root):
    editor = await launch()
    editor.will_answer(never)
    model.script(call("write_file", path="f", content=""))
    await editor.send("write")
    await until(lambda: editor.approvals)
    editor.process.stdin.close()
    assert await asyncio.wait_for(editor.process.wait(), 20) == 0
    assert list(root.iterdir()) == []


def test_malformed_json_rpc_is_answered(cli):
    bodies = [b"{oops", b"[]", b'{"jsonrpc":"2.0","id":1,"method":"initialize","params":7}']
    bodies += [b'{"jsonrpc":"2.0","id":2,"method":"agent/session/new"}', b'{"jsonrpc":"2.0","id":3,"method":"nope"}']
    done = cli(stdin=b"".join(b"Content-Length: %d\r\n\r\n%s" % (len(body), body) for body in bodies))
    replies = [json.loads(frame.partition("\r\n\r\n")[2]) for frame in done.stdout.split("Content-Length")[1:]]
    assert [(reply["id"], reply["error"]["code"]) for reply in replies if "id" in reply] == [
        *[(None, -32700), (None, -32600), (1, -32602), (2, -32002), (3, -32601)]
    ]


async def test_one_report_of_our_edit_and_typing_beside_it_is_no_reason_to_edit_again(launch, model, write):
    path, editor = write("f.py", "import os\nx = 1\n"), await launch("--auto")
    editor.open(path)
    editor.reports_edits = False
    model.script(read("f.py"), edit("f.py", "import os\n", "import os\nimport re\n"), say("ok"))
    turn_id = await editor.send("go")
    await until(lambda: editor.edits)
    editor.type(path, editor.texts[path].replace("x = 1", "x = 12"))
    await editor.ended(turn_id)
    assert editor.texts[path] == "import os\nimport re\nx = 12\n"
    assert model.results[-1][:6] == "Edited"


@pytest.mark.parametrize(
    ("shown", "saved"), [("# 中文注释\nn=1\n", True), ("# ÖÐÎÄ×¢ÊÍ\nn=1\n", True), ("# 没有保存\nn=1\n", False)]
)
async def test_a_buffer_in_a_legacy_encoding_is_clean_only_if_it_is_some_reading_of_the_file(
    launch, model, write, shown, saved
):
    path, editor = write("f", "# 中文注释\nn=1\n".encode("gbk")), await launch("--auto")
    editor.open(path, shown)
    model.script(read("f"), edit("f", "n=1", "n=2"), say("ok"))
    await editor.says("go")
    assert editor.saves == [path] * saved


async def test_a_file_that_is_open_through_a_link(launch, model, write, root):
    path, link, editor = write("f", "a\n"), root / "link", await launch("--auto")
    link.symlink_to("f")
    editor.open(link)
    editor.type(link, "unsaved\n")
    editor.open(path)
    model.script(read("f"), say("ok"), call("delete", path="f"), say("ok"))
    await editor.says("go")
    assert "unsaved" in model.results[0]
    editor.type(link, "a\n")
    await editor.says("go")
    assert not path.exists()
    assert link.is_symlink()


async def test_the_model_hears_only_of_errors_that_its_edit_introduced(launch, model, write):
    path, editor = write("f", "top\nold ERROR\n"), await launch("--auto")
    editor.open(path)
    model.script(read("f"), edit("f", "top", "a WARNING\nnew ERROR"), edit("f", "new ERROR", "fine"), say("ok"))
    await editor.says("go")
    assert model.results[1].endswith("lines).\nThe editor reports new errors:\nf:2: new ERROR")
    assert "errors" not in model.results[2]


@pytest.mark.parametrize(
    ("draft", "replaces", "items"),
    [
        ("/res", "/res", ["/reset", "/resume"]),
        ("/NE", "/NE", ["/new"]),
        ("/mode a", "a", ["auto"]),
        ("/model ", "", ["scripted"]),
        ("see\n@MAI", "@MAI", ["@main.py", "@src/main.py", '@"my domain.txt"']),
        ('@"my d', '@"my d', ['@"my domain.txt"']),
        ("me@mai", "", []),
        ("/usr/bin", "", []),
    ],
)
async def test_completion(start, write, draft, replaces, items):
    for name in ("main.py", "src/main.py", "my domain.txt", "node_modules/main.js", "other"):
        write(name)
    user = start()
    found = await user.service.complete(CompleteParams(session_id=user.session_id, text=draft))
    assert found.replaces == replaces
    assert [item.text for item in found.items] == items

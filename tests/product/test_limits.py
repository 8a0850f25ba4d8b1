"""What is past a limit is refused with a sentence, and the work goes on."""

import json
import os
import re

import pytest

from agent_ls.errors import UsageError
from agent_ls.protocol.limits import MAX_FRAME_BYTES, MAX_MESSAGE_BYTES, MAX_NESTING, MAX_PROMPT_LENGTH
from agent_ls.workspace.disk import MAX_FILE_BYTES
from tests.support.model_server import Reply, calls, say


async def test_a_file_that_is_too_large_is_not_read_searched_or_attached(run, write, model):
    os.truncate(write("huge.txt", "needle\n" * 2000), MAX_FILE_BYTES + 1)
    refusal = "larger than 100 megabytes"
    assert await run("read_file", path="huge.txt") == f"Error: Cannot read huge.txt: it is {refusal}."
    assert await run("grep", pattern="needle", path="huge.txt") == f"Error: Cannot search huge.txt: it is {refusal}."
    assert re.fullmatch(f"No matches.*{refusal}, are not searched.", await run("grep", pattern="needle"))
    model.script(say("ok"))
    assert refusal in (await run.user.says("See @huge.txt")).notices


async def test_an_edit_cannot_make_a_file_too_large(run, write):
    path = write("f", "a\n" * 2000)
    await run("read_file", path="f")
    result = await run("edit_file", path="f", old_string="a", new_string="b" * 60_000, replace_all=True)
    assert result == "Error: The file would be larger than 100 megabytes."
    assert path.stat().st_size == 4000


async def test_a_folder_with_too_many_files_stays(run, write):
    paths = [write(f"many/{number}") for number in range(501)]
    assert "more than 500 files" in await run("delete", path="many")
    assert "more than 500 files" in await run("rename", path="many", new_path="moved")
    assert all(path.exists() for path in paths)


async def test_a_search_that_takes_too_long_says_so(run, write, monkeypatch):
    write("f", "needle\n")
    monkeypatch.setattr("agent_ls.tools.search.SEARCH_SECONDS", -1)
    assert "Narrow it" in await run("grep", pattern="needle")
    assert "Narrow it" in await run("list_files")


async def test_a_prompt_that_is_too_long_is_refused(start, model):
    user = start()
    with pytest.raises(UsageError, match="longer than 10,000,000 characters"):
        await user.send("x" * (MAX_PROMPT_LENGTH + 1))
    model.script(say("ok"))
    assert (await user.says("x" * MAX_PROMPT_LENGTH)).text == "ok"


@pytest.mark.parametrize("mode", ["--no-interactive", "--repl"])
def test_a_pipe_is_not_read_past_the_longest_prompt(cli, model, mode):
    done = cli(mode, "--base-url", model.url, stdin=b"\0" * 2 * MAX_PROMPT_LENGTH)
    assert done.returncode == 2
    assert "The prompt is longer" in done.stderr
    assert model.requests == []


def test_an_editors_message_that_is_too_large_is_passed_over(cli):
    bodies = [bytes(MAX_MESSAGE_BYTES + 1), b'{"jsonrpc":"2.0","id":1,"method":"agent/session/new"}']
    done = cli(stdin=b"".join(part for body in bodies for part in (b"Content-Length: %d\r\n\r\n" % len(body), body)))
    replies = [json.loads(frame.partition("\r\n\r\n")[2]) for frame in done.stdout.split("Content-Length")[1:]]
    assert [(reply["id"], reply["error"]["message"]) for reply in replies if "id" in reply] == [
        (None, "The message is larger than 256 megabytes."),
        (1, "Send initialize first."),
    ]


def test_an_acp_message_that_is_too_large_is_passed_over(cli):
    request = b'{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":1}}'
    done = cli("--acp", stdin=b"x" * (MAX_MESSAGE_BYTES + 2**21) + b"\n" + request)
    refusal, answer = map(json.loads, done.stdout.splitlines())
    assert refusal["id"] is None
    assert refusal["error"]["message"] == "The message is larger than 256 megabytes."
    assert answer["id"] == 1
    assert answer["result"]["protocolVersion"] == 1


@pytest.mark.parametrize("piece", [b"x" * 2**23, b"data: " + b"x" * 2**23 + b"\n"], ids=["one line", "many lines"])
async def test_a_frame_without_an_end_stops_the_turn(start, model, piece):
    model.script(Reply([b"data: {\n", *[piece] * (MAX_FRAME_BYTES // 2**23 + 1)]))
    turn = await start().says("go")
    assert turn.stop_reason == "error"
    assert "over 32 megabytes in one piece" in turn.notices


@pytest.mark.parametrize(
    ("depth", "told"),
    [(MAX_NESTING, "Wrong arguments"), (MAX_NESTING + 1, "nested"), (400, "nested"), (100_000, "did not run")],
)
async def test_deeply_nested_arguments_fail_only_their_call(start, model, depth, told):
    model.script(calls(("read_file", '{"path":' + "[" * (depth - 1) + "]" * (depth - 1) + "}")), say("ok"))
    assert (await start().says("go")).text == "ok"
    assert told in model.results[0]


async def test_deep_nesting_inside_an_argument_is_no_internal_error(run, write):
    deep = 2000
    assert "Wrong arguments" in await run("edit_file", path="f", edits="[" * deep + "]" * deep)
    assert "not a valid regular expression" in await run("grep", pattern="(" * deep + ")" * deep)
    assert "No files" in await run("list_files", glob="{" * deep + "a" + "}" * deep)

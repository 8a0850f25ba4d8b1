"""The ACP front end: sessions, prompts, approvals and questions."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from acp import RequestError

from agent_ls.acp import view
from agent_ls.acp.folders import Folders
from agent_ls.protocol.events import PhaseChanged, Status
from tests.support import acp_editor
from tests.support.acp_editor import choose
from tests.support.mcp_fixtures import over_stdio
from tests.support.model_server import DONE, Reply, call, delta, edit, fail, read, say, stall
from tests.support.processes import is_gone
from tests.support.user import never, until

attach = acp_editor.attach
SUPPORT = Path(__file__).parents[1] / "support"
INTERVIEW = [str(SUPPORT / "acp_interview.py")]


def shown(row):
    return [each.get("content", each).get("text") or (each.get("oldText"), each["newText"]) for each in row["content"]]


async def test_a_turn_is_streamed_approved_and_replayed_by_another_process(attach, model, write, root):
    path = write("a.py", "x = 1\n" + "#\n" * 9 + "end")
    editor = await attach("--ctx-size", "9000")
    thinking = Reply([delta(reasoning_content="Hm."), delta(content="Do"), delta(content="ne."), delta("stop"), DONE])
    model.script(
        read("a.py"), edit("a.py", "end", "fin"), edit("a.py", "1", "2"), call("delete", path="a.py"), thinking
    )
    editor.will_answer(choose("Always allow"), choose("Deny"))
    live = await editor.says("go")
    assert live.stop_reason == "end_turn"
    assert live.text == "Done."
    assert live.chunks("agent_thought") == "Hm."
    assert [(row["title"], row["kind"], row["status"]) for row in live.calls] == [
        ("read_file a.py", "read", "completed"),
        ("edit_file a.py", "edit", "completed"),
        ("edit_file a.py", "edit", "completed"),
        ("delete a.py", "delete", "failed"),
    ]
    assert shown(live.calls[1]) == [("#\n#\n#\nend", "#\n#\n#\nfin")]
    assert live.of("usage_update")[-1]["size"] == 9000
    editing, deleting = editor.asked("session/request_permission")
    assert editing["toolCall"]["toolCallId"] == live.calls[1]["toolCallId"]
    before = "x = 1\n" + "#\n" * 9 + "end"
    assert editing["toolCall"]["content"] == [
        {"type": "diff", "path": str(path), "oldText": before, "newText": before.replace("end", "fin")}
    ]
    assert [each["kind"] for each in editing["options"]] == [
        *("allow_once", "allow_always", "allow_always", "reject_once", "reject_always", "reject_always")
    ]
    assert shown(deleting["toolCall"]) == ["Delete a.py", (path.read_text(), "")]

    later = await attach(opens=False)
    with pytest.raises(RequestError, match="is open in another agent-ls"):
        await later.load(root, editor.session_id)
    await editor.close()
    (listed,) = (await later.agent.list_sessions(cwd=str(root))).sessions
    replayed = await later.load(root, listed.session_id)
    assert listed.title == "go"
    assert replayed.chunks("user_message") == "go"
    assert replayed.text == "Done."
    assert [(row["title"], row["status"], shown(row)) for row in replayed.calls] == [
        (row["title"], row["status"], shown(row)) for row in live.calls
    ]
    model.script(say("Again."))
    assert (await later.says("more")).text == "Again."
    assert model.dialogue[0][1].startswith("go")


async def test_commands_modes_and_errors(attach, model, root):
    editor = await attach()
    (update,) = await until(lambda: editor.updates.of("available_commands_update"))
    assert "sessionId" in editor.frames[1]["result"]  # The editor knew the session by then.
    commands = {each["name"]: each for each in update["availableCommands"]}
    assert commands["mode"]["input"] == {"hint": "[manual|edits|auto]"}
    assert "input" not in commands["help"]
    assert (await editor.says("/help")).text.startswith("```\n/abort")
    assert (await editor.says("/undo")).text == "There is no turn to undo."
    mistake = await editor.says("/mode <b>x</b>")
    assert mistake.stop_reason == "end_turn"
    assert mistake.text[:39] == "```\nError: There is no mode '<b>x</b>'."

    assert editor.opened.modes.current_mode_id == "manual"
    assert [mode.id for mode in editor.opened.modes.available_modes] == ["manual", "edits", "auto"]
    await editor.agent.set_session_mode(session_id=editor.session_id, mode_id="auto")
    model.script(call("write_file", path="a\udce9.txt", content="x"), say("\ud83d ok"))
    assert [row["status"] for row in (await editor.says("go")).calls] == ["completed"]
    assert (await editor.says("/mode manual")).of("current_mode_update")[0]["currentModeId"] == "manual"

    await editor.says("/reset")
    model.script(fail(401, "bad key"), Reply([delta(content="cut"), delta("length"), DONE]))
    for request, sentence in [
        (lambda: editor.says("hi"), "bad key"),
        (lambda: editor.says(" "), "The prompt is empty."),
        (lambda: editor.says("hi", session_id="x"), "There is no open session 'x'."),
        (lambda: editor.agent.set_session_mode(session_id=editor.session_id, mode_id="x"), "There is no mode 'x'."),
        (lambda: editor.agent.load_session(cwd=str(root), session_id="x", mcp_servers=[]), "no stored conversation"),
        (lambda: editor.open("project"), "must be the absolute path of a folder"),
    ]:
        with pytest.raises(RequestError, match=sentence):
            await request()
    cut = await editor.says("hi")
    assert cut.stop_reason == "max_tokens"
    assert cut.text[:32] == "cut\n\nWarning: The answer was cut"
    assert "go" not in str(model.dialogue)


async def test_mentions_become_attachments_and_each_session_has_its_own_folder(attach, model, write, root, tmp_path):
    linked, whole, part = write("a b.py", "saved\n"), write("whole.py", "whole\n"), write("part.py")
    editor = await attach()
    editor.unsaved[linked] = "typed\n"
    model.script(say("ok"))
    reply = await editor.says(
        "Compare",
        {"type": "resource_link", "uri": linked.as_uri(), "name": "a b.py"},
        ", ",
        {"type": "resource", "resource": {"uri": whole.as_uri(), "text": "whole\n"}},
        {"type": "resource", "resource": {"uri": f"{part.as_uri()}#L3:4", "text": "three\nfour\n"}},
        {"type": "resource", "resource": {"uri": "notes://1", "text": "a note"}},
        {"type": "resource_link", "uri": root.as_uri() + "/", "name": "project"},
        {"type": "audio", "data": "", "mimeType": "audio/wav"},
    )
    assert reply.text == "Warning: Not attached: agent-ls reads only text and images, unlike this audio.\n\nok"
    told = model.dialogue[0][1]
    for piece in ("Compare a b.py, whole.py part.py notes://1", "1\ttyped", "1\twhole", "part.py, lines 3-4", "a note"):
        assert piece in told

    (tmp_path / "real").mkdir()
    (tmp_path / "real/a b.py").write_text("saved\n")
    (other := tmp_path / "link").symlink_to("real")
    editor.unsaved[other / "a b.py"] = "elsewhere\n"
    first, sibling, second = editor.session_id, await editor.open(root), await editor.open(other)
    for session_id, text in [(second, "elsewhere"), (sibling, "typed"), (first, "typed")]:
        model.script(read("a b.py"), say("ok"))
        assert (await editor.says("read", session_id=session_id)).text == "ok"
        assert model.results[-1] == f"1\t{text}"
        assert editor.asked("fs/read_text_file")[-1]["sessionId"] == session_id


async def test_a_turn_stops_while_it_talks_asks_or_runs(attach, model, root):
    editor = await attach("--allow-shell")

    async def stopped_when(condition):
        prompt = asyncio.create_task(editor.says("go"))
        await until(condition)
        await editor.agent.cancel(session_id=editor.session_id)
        assert (await prompt).stop_reason == "cancelled"
        return await prompt

    model.script(stall("Let me"))
    await stopped_when(lambda: editor.updates.text)
    model.script(*[call("write_file", path="a.txt", content="x")] * 2)
    editor.will_answer(never, {"outcome": "cancelled"})
    assert (await stopped_when(lambda: editor.asked("session/request_permission"))).calls[0]["status"] == "failed"
    assert (await editor.says("go")).stop_reason == "cancelled"

    model.script(call("write_file", path="a.txt", content="x"))
    model.script(call("run_command", command=r"printf '\033[1mbe%s' gun; sleep 600"))
    editor.will_answer({"outcome": "selected", "optionId": "-1"})
    reply = await stopped_when(lambda: "```\\nbegun" in str(editor.updates))
    assert shown(reply.calls[1]) == ["The user interrupted it.", "```\nbegun\n```"]
    assert not (root / "a.txt").exists()

    model.script(call("write_file", path="a.txt", content="x"))
    editor.will_answer(lambda request: editor.process.terminate() or never(request))
    assert (await editor.says("go")).stop_reason == "cancelled"
    assert await editor.process.wait() == 0


async def test_the_prompts_of_mcp_servers_are_sent_as_commands_before_any_message(attach, root):
    entry = over_stdio()
    env = [{"name": name, "value": value} for name, value in entry["env"].items()]
    editor = await attach(opens=False)
    await editor.open(root, mcp_servers=[{"name": "s", "command": entry["command"], "args": entry["args"], "env": env}])
    await until(lambda: "s:sum_up" in json.dumps(editor.updates), 30)


async def test_the_editors_mcp_servers_are_used_and_no_process_is_left(attach, model, root):
    editor = await attach("--allow-shell", "--auto", opens=False)
    program = {"command": sys.executable, "args": [str(SUPPORT / "mcp_server.py")], "env": []}
    servers = [{"name": "s", **program}, {"type": "http", "name": "odd", "url": "nowhere", "headers": []}]
    await editor.open(root, mcp_servers=servers)
    model.script(call("s__add", a=1, b=2), call("run_command", command="touch begun; sleep 600"))
    editor.will_answer(choose("Allow once"))
    prompt = asyncio.create_task(editor.says("go"))
    await until((root / "begun").exists, 60)
    assert model.results == ["3"]
    assert "The MCP server odd is not used" in editor.updates.text
    children = psutil.Process(editor.process.pid).children(recursive=True)
    editor.process.stdin.write_eof()
    assert (await prompt).stop_reason == "cancelled"
    assert await editor.process.wait() == 0
    assert len(children) >= 2
    await until(lambda: all(is_gone(child.pid) for child in children))


async def test_without_forms_a_choice_is_a_permission_and_an_open_question_takes_the_next_prompt(attach):
    editor = await attach(program=INTERVIEW)
    editor.will_answer(choose("no"), choose("Cancel"))
    assert (await editor.says("/interview yes no")).text == "Which one?\n\nHeard no."
    assert (await editor.says("/interview a b")).text == "Which one?\n\nHeard None."
    options = editor.asked("session/request_permission")[0]["options"]
    assert [(each["name"], each["kind"]) for each in options[:2]] == [("yes", "allow_once"), ("no", "reject_once")]
    editor.will_answer(choose("Something else"))
    await editor.says("/interview yes no")
    assert (await editor.says("neither")).text == "Heard neither."

    asking = await editor.says("/interview")
    assert asking.stop_reason == "end_turn"
    assert asking.text == "Which one?\n\nYour next message is the answer."
    await editor.agent.cancel(session_id=editor.session_id)
    assert "The mode is manual" in (await editor.says("/mode")).text
    assert (await editor.says("/usr/bin")).text == "Heard /usr/bin."
    await editor.says("/interview")
    assert (await editor.says("/undo")).text == "There is no turn to undo."


async def test_a_form_asks_where_the_editor_has_them(attach, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    editor = await attach("--provider", "local", capabilities={"elicitation": {"form": {}}}, program=INTERVIEW)
    editor.will_answer({"action": "accept", "content": {"answer": "this"}}, {"action": "decline"})
    assert (await editor.says("/interview")).text.endswith("Heard this.")
    with pytest.raises(RequestError, match="No model is chosen"):
        await editor.says("hi")
    free, models = (each["requestedSchema"]["properties"]["answer"] for each in editor.asked("elicitation/create"))
    assert "enum" not in free
    assert any("recommended" in label for label in models["enum"])
    editor.will_answer({"action": 1}, choose("b"))
    assert (await editor.says("/interview a b")).text.endswith("Heard b.")


def test_a_file_of_requests_is_answered_with_frames_only(write, root):
    def request(number, method, **params):
        return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params})

    opening = {"cwd": str(root), "mcpServers": []}
    lines = ["{", "[1]", request(1, "session/new", **opening), request(2, "initialize", protocolVersion=7)]
    lines += [request(3, "session/new", **opening), request(4, "session/prompt"), request(5, "nothing")]
    noisy = "import atexit, runpy; atexit.register(print, 'stray'); runpy.run_module('agent_ls', run_name='__main__')"
    with write("requests", "\n".join(lines)).open() as requests:
        command = [sys.executable, "-c", noisy, "--acp", "--retries", "99"]
        done = subprocess.run(command, stdin=requests, capture_output=True, text=True)
    frames = list(map(json.loads, done.stdout.splitlines()))
    assert done.returncode == 0
    assert done.stderr == "stray\n"
    assert [frame["error"]["code"] for frame in frames if frame["id"] is None] == [-32700, -32600]
    answers = {frame["id"]: frame.get("result") or frame["error"] for frame in frames}
    assert answers[1]["message"] == "Send initialize first."
    assert answers[2]["protocolVersion"] == 1
    assert answers[3]["message"].startswith("--retries cannot be '99'")
    assert answers[4]["code"] == (-32602)
    assert answers[5]["code"] == (-32601)


async def test_long_waits_and_phases_are_shown_and_unknown_events_are_not(root, monkeypatch):
    monkeypatch.setattr(view, "QUIET_SECONDS", 0)
    fields = {"workspace": "", "mode": "manual", "tool_count": 0, "context_tokens": 0, "context_estimated": True}
    idle, sent = Status(conversation_id="c", **fields), []
    screen = view.View(sent.append, Folders((root,)), idle)
    screen.show(idle.model_copy(update={"activity": "Brief"}))
    screen.show(idle.model_copy(update={"activity": "Downloading", "progress": 0.1}))
    await until(lambda: sent)
    screen.show(idle.model_copy(update={"activity": "Downloading", "progress": 0.5}))
    screen.show(idle)
    assert [(each.title, each.status) for each in sent] == [
        ("Downloading (10%)", "in_progress"),
        ("Downloading (50%)", None),
        ("Downloading", "completed"),
    ]
    screen.show(SimpleNamespace(type="from_the_future", text="No."))
    screen.show(PhaseChanged(phase="intake", text="Planning."))
    assert [each.content.text for each in sent[3:]] == ["Planning."]

"""Installing the Neovim plugin, and its server and conversations."""

import re
import shutil

import pynvim
import pytest

from tests.support import neovim
from tests.support.model_server import call, read, say
from tests.support.neovim import PLUGIN, SERVER, on_both_versions

nvim, version = neovim.nvim, neovim.version


@on_both_versions
def test_a_killed_server_is_reported_and_the_conversation_resumes(nvim, model, write):
    write("a.txt", "saved\n")
    nvim.keys(":edit a.txt<CR>ounsaved<Esc>")
    model.script(say("Noted."), call("write_file", path="b.txt", content="b\n"))
    nvim.send("remember 42")
    nvim.finishes("Noted.")
    nvim.send("write")
    nvim.sees("Allow once")
    nvim.kill_server()
    nvim.sees(":Agent restart")
    assert "Allow once" not in nvim.chat
    assert nvim.status.endswith("Stopped")
    model.script(read("a.txt"), say("Still here."))
    nvim.send("again")
    nvim.finishes("Still here.")
    assert nvim.chat.startswith("remember 42\n\nNoted.")
    assert "remember 42" in model.dialogue[0][1]
    assert "unsaved" in model.results[-1]
    nvim.command("Agent restart")
    nvim.send("/status")
    nvim.finishes("Mode")
    assert "Still here." in nvim.chat
    assert nvim.notifications == []


def test_a_restart_before_any_question_begins_afresh(nvim, model):
    nvim.setup(cmd=nvim.cmd, autostart=True)
    nvim.until(lambda: "manual" in nvim.status)
    assert nvim.windows == [""]
    model.script(say("Hello."))
    nvim.command("Agent restart")
    nvim.command("Agent ask hi | there")
    nvim.finishes("Hello.")
    assert nvim.chat == "hi | there\n\nHello."


@on_both_versions
@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"cmd": ["no-agent-ls-here"]}, "pipx install"),
        ({"cmd": [*SERVER, "--no-such-flag"]}, "exit code 2"),
        ({"cmd": SERVER, "settings": {"ctxSize": "big"}}, "ctxSize"),
    ],
)
def test_a_server_that_cannot_start_says_why_and_the_draft_is_kept(nvim, model, options, remedy):
    nvim.setup(**options)
    nvim.send("my words")
    nvim.until(lambda: remedy in nvim.chat and nvim.draft == "my words" and nvim.status == "Stopped")
    nvim.setup(cmd=nvim.cmd)
    model.script(say("Hello."))
    nvim.keys("<CR>")
    nvim.finishes("Hello.")


def test_conversations_models_and_modes_are_switched(nvim, model):
    model.script(say("About cats."), say("About dogs."), say("More cats."))
    nvim.send("cats?")
    nvim.finishes("About cats.")
    nvim.command("Agent new")
    nvim.finishes("Started a new conversation")
    nvim.send("dogs?")
    nvim.finishes("About dogs.")
    assert "cats" not in nvim.chat
    nvim.command("Agent resume")
    nvim.pick("cats?")
    nvim.finishes("Resumed")
    assert "dogs" not in nvim.chat
    model.pages["/v1/models"]["data"].append({"id": "other"})
    nvim.command("Agent model")
    nvim.pick("other")
    nvim.finishes("The model is now other")
    nvim.command("Agent mode")
    nvim.pick("auto")
    nvim.until(lambda: re.fullmatch("auto · .* · other", nvim.status))
    nvim.send("more")
    nvim.finishes("More cats.")
    assert model.dialogue[0] == ("user", "cats?")


def test_edits_mode_changes_a_file_unasked(nvim, model, root):
    nvim.command("Agent mode edits")
    nvim.until(lambda: nvim.status.startswith("edits"))
    model.script(call("write_file", path="b.txt", content="b\n"), say("Written."))
    nvim.send("go")
    nvim.finishes("Written.")
    assert (root / "b.txt").read_text() == "b\n"


def test_a_turn_started_elsewhere_reveals_the_chat_and_leaves_the_focus(nvim, model, write):
    write("a.txt", "")
    nvim.setup(cmd=nvim.cmd, autostart=True)
    nvim.until(lambda: "manual" in nvim.status)
    nvim.keys(":edit a.txt<CR>ibefore ")
    model.script(say("Hello."))
    nvim.lua('require("agent-ls.session").prompt({ text = "as a code action would" })')
    nvim.finishes("Hello.")
    nvim.keys("after")
    assert nvim.windows == ["a.txt", "agent-ls://chat", "agent-ls://input"]
    assert nvim.text("a.txt") == "before after"


def test_the_workspace_can_be_moved(nvim, model, write):
    write("sub/inner.txt", "inside\n")
    model.script(read("inner.txt"), say("Finished."))
    nvim.keys(":Agent<CR><Esc>:Agent root sub<CR>")
    nvim.send("go")
    nvim.finishes("Finished.")
    assert "inside" in model.results[0]


def test_wrong_commands_and_options_name_their_cause(nvim):
    for command in ("Agent dance", "Agent allow", "1Agent new", "Agent attach absent", "Agent detach 4"):
        nvim.command(command)
    causes = ('"dance"', "No approval", "takes no range", "no file absent", "No such attachment")
    assert all(cause in message for cause, message in zip(causes, nvim.notifications, strict=True))
    for options, cause in (({"comand": []}, "`comand` is not an option"), ({"cmd": "x"}, "must be a table")):
        with pytest.raises(pynvim.NvimError, match=cause):
            nvim.setup(**options)
    assert nvim.eval("getcompletion('Agent re', 'cmdline')") == ["restart", "resume", "review", "rewrite"]
    assert nvim.eval("getcompletion('Agent mode ', 'cmdline')") == ["auto", "edits", "manual"]


@on_both_versions
def test_health_help_and_no_global_keys(nvim, tmp_path):
    keys = [each["lhs"] for each in nvim.eval("maplist()") if "Agent" in each.get("rhs", "")]
    assert keys
    assert all(key.startswith("<Plug>(agent-") for key in keys)
    nvim.command("checkhealth agent-ls")
    nvim.until(lambda: re.search(r"OK agent-ls \d", "\n".join(nvim.eval("getline(1, '$')"))))
    doc = shutil.copytree(PLUGIN / "doc", tmp_path / "doc")
    nvim.command(f"helptags {doc}")
    tags = {line.split("\t")[0] for line in (doc / "tags").read_text().splitlines()}
    subcommands = {f":Agent-{name}" for name in nvim.eval("getcompletion('Agent ', 'cmdline')")}
    assert tags >= {*keys, *subcommands, "agent-ls-keys", "agent-ls-review", "agent-ls-options"}


def test_the_chat_toggles_and_does_not_outlive_the_last_other_window(nvim):
    nvim.keys(":tabnew<CR>:Agent toggle<CR>draft<Esc>:Agent toggle<CR>")
    assert nvim.windows == [""]
    nvim.keys(":Agent toggle<CR><Esc>")
    assert nvim.current == "agent-ls://input"
    assert nvim.draft == "draft"
    nvim.keys("<C-w>h:quit<CR>")
    assert nvim.eval("tabpagenr('$')") == 1


@on_both_versions
def test_the_log_holds_the_last_words_of_the_server(nvim):
    nvim.setup(cmd=[*SERVER, "--no-such-flag"])
    nvim.keys(":Agent<CR><Esc>")
    nvim.sees(":Agent log")
    nvim.command("Agent log")
    assert "--no-such-flag" in "\n".join(nvim.eval("getline(1, '$')"))

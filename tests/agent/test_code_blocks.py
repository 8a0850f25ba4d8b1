import shutil
from pathlib import Path

import pytest

from agent_ls.agent.code_blocks import code_blocks
from tests.support.model_server import say, stall
from tests.support.user import until

HEREDOC = "cd sub\ncat <<EOF\n```\nEOF"


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("```sh\nls\n```\ntext\n~~~\npwd\n~~~", [("ls", False), ("pwd", False)]),
        ("1. Run:\r\n   ```bash\r\n   if a; then\r\n     b\r\n   fi\r\n   ```\r\n", [("if a; then\n  b\nfi", False)]),
        ("- Run:\n\n        ```sh\n        ls\n        ```\n", [("ls", False)]),
        (f"````sh\n{HEREDOC}\n````", [(HEREDOC, False)]),
        ("```sh\nls\npw", [("ls\npw", True)]),
        ("```sh\nls\n\n", [("ls", True)]),
        ("```console\n$ for a in b\n> do c; done\n\n$ ls\n```", [("for a in b\ndo c; done\nls", False)]),
        ("```console\n$ ls\na.txt\n```", [("ls", False)]),
        ("```sh\n# rm -rf x\n```", [("# rm -rf x", False)]),
        ("```md\n> a quotation\n```", [("> a quotation", False)]),
        ("Use ```ls``` inline.\n```\n\n```", []),
    ],
)
def test_blocks_are_found_and_cleaned(text, found):
    event = code_blocks(text)
    assert [(block.code, block.cut_off) for block in (event.blocks if event else ())] == found


@pytest.mark.parametrize("language", ["console", "bash", ""])
@pytest.mark.parametrize(
    ("shown", "run"),
    [
        ("$ cat clean.sh\nrm data.txt\n$ ls", "cat clean.sh\nls"),
        ("# First:\n$ ls\nit's here\n$ pwd\n/it's", "ls\npwd"),
        ("$ npm test\n> app@1.0 test\n> jest", "npm test"),
        ("$ tool --help\nUsage:\n  $ tool wipe", "tool --help"),
        ("(venv) me@box:~/app$ ls\nrm a\n[me@box app]$ pwd", "ls\npwd"),
        ("$ echo a \\\n  b \\\n  > out\nrm a", "echo a \\\n  b \\\n  > out"),
        ("$ echo a \\\n> b\na b", "echo a \\\nb"),
        ("$ ls |\n  wc -l\n3", "ls |\n  wc -l"),
        ("$ for a in b; do\n>   echo $a\n> done\nb", "for a in b; do\n  echo $a\ndone"),
        ("$ if true; then\n  ls\nfi\nrm a", "if true; then\n  ls\nfi"),
        ("$ echo 'a\nb'\na\nb", "echo 'a\nb'"),
        ("$ cat <<'EOF'\n> quoted\n$ kept\n\nEOF\nrm a\n$ ls", "cat <<'EOF'\n> quoted\n$ kept\n\nEOF\nls"),
        ("$ cat <<EOF >f\n> a\n> EOF\nrm a", "cat <<EOF >f\na\nEOF"),
        ("$ cat <<EOF; ls\na\nEOF\nrm a", "cat <<EOF; ls\na\nEOF"),
        ("$ echo $((1<<2)) # it's \\\nrm a", "echo $((1<<2)) # it's \\"),
        ("$ echo (\nrm a", "echo ("),
        ("cat > README <<EOF\n$ make\nEOF", "cat > README <<EOF\n$ make\nEOF"),
        ("$EDITOR a\nls", "$EDITOR a\nls"),
    ],
)
def test_of_a_session_only_the_commands_run(language, shown, run):
    (block,) = code_blocks(f"```{language}\n{shown}\n```").blocks
    assert block.argv[-1] == run


@pytest.mark.parametrize(
    ("language", "shell"),
    [("", "bash"), ("sh", "sh"), ("Shell", "bash"), ("console", "bash"), ("bash title=x", "bash"), ("zsh", "zsh")],
)
def test_each_shell_block_runs_under_its_own_shell_where_that_exists(language, shell):
    (block,) = code_blocks(f"```{language}\nls\n```").blocks
    assert [Path(block.argv[0]).name, *block.argv[1:]] == [shell if shutil.which(shell) else "bash", "-c", "ls"]


@pytest.mark.parametrize("language", ["python", "powershell", "cmd"])
def test_other_blocks_say_why_they_cannot_run(language):
    (block,) = code_blocks(f"```{language}\nx\n```").blocks
    assert block.argv is None
    assert language in block.why_not


async def test_the_event_follows_a_reply_and_an_interrupted_one(start, model):
    user = start()
    model.script(say("Run:\n``", "`sh\nls\n```\nDone."), stall("```sh\npwd"))
    (block,) = (await user.says("one")).of("code_blocks")[0]["blocks"]
    assert block["line"] == 1
    assert block["endLine"] == 4
    turn_id = await user.send("two")
    await until(lambda: user.events(turn_id).text)
    await user.cancel()
    assert (await user.ended(turn_id)).of("code_blocks")[0]["blocks"][0]["cutOff"]

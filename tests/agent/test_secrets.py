"""Secrets' values reach neither the model nor anything that is stored."""

import json

import pytest

from agent_ls.wording import one_line, quoted_line, shortened
from agent_ls.workspace.secrets import Secrets
from tests.support.model_server import call, edit, read, say
from tests.support.user import ALLOW

PASSWORD, TOKEN = "tr0ub4dor-and-3", "tok_9fK2mQ7xLp4Zr8Vn1Bc6Ws3Y"
ENV = f"DEBUG=true\nDB_PASSWORD={PASSWORD}\nDB_USER=postgres\n"


@pytest.mark.parametrize("flags", [{"auto": True}, {"auto": True, "sandbox": True}, {"auto": True, "no_sandbox": True}])
async def test_no_value_reaches_the_model_the_log_or_a_transcript(
    agent, model, write, home, tmp_path, monkeypatch, flags
):
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    write(".env", ENV)
    write("settings.py", f"PASSWORD = '{PASSWORD}'  # true\n")
    user = agent(transcript=tmp_path / "talk.md", **flags)
    assert "PASSWORD = '[secret:DB_PASSWORD]'  # true" in await user.runs("grep -rn PASSWORD .; env")
    user.will_answer(ALLOW)
    model.script(read(".env"), read("settings.py"), call("grep", pattern="PASSWORD"), say("ok"))
    await user.says(f"Is it {TOKEN}? See @settings.py")
    await user.runs("rm settings.py")
    await user.says("/diff")
    stored = "".join(path.read_text() for path in (tmp_path / "talk.md", *home.glob("sessions/*.ndjson")))
    for text in (str(model.requests), stored):
        assert PASSWORD not in text
        assert TOKEN not in text
        assert "DB_USER=postgres" in text


async def test_a_mask_is_never_written_and_the_lines_beside_it_can_be_edited(agent, model, write):
    path, user = write(".env", ENV), agent(auto=True, allow=["secret_file"])
    rewritten = ENV.replace(PASSWORD, "[secret:DB_PASSWORD]")
    model.script(read(".env"), call("write_file", path=".env", content=rewritten))
    model.script(call("run_command", command=f"printf '{rewritten}' > .env"), edit(".env", "true", "false"), say("ok"))
    await user.says("go")
    assert ["is a mask for a secret" in result for result in model.results] == [False, True, True, False]
    assert path.read_text() == ENV.replace("true", "false")


async def test_a_secret_that_a_command_has_just_made_is_masked(agent):
    user = agent(auto=True)
    assert await user.runs("f=.en; echo KEY=a1b2c3$((4*100))xyz | tee ${f}v") == "KEY=[secret:KEY]\n[Exit code 0.]"


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("export API_KEY='abc123 def456'  # note", "abc123 def456"),
        ("PASS = hunter2hunter2 # mine", "hunter2hunter2"),
        ("PASSPHRASE=correct horse battery staple", "correct horse battery staple"),
        ("DATABASE_URL=postgres://app:p%40ssw0rd99@db/app", "p@ssw0rd99"),
        ("PIN_SECRET=123456789012", "123456789012"),
        ("DB_PASSWORD_PROD=hunter2hunter2", "hunter2hunter2"),
        ("MAIL=123e4567-e89b-12d3-a456-426614174000", "123e4567-e89b-12d3-a456-426614174000"),
        ("STRIPE=rk_9fK2mQ7xLp4Zr8Vn1Bc6", "rk_9fK2mQ7xLp4Zr8Vn1Bc6"),
        ("SENTRY=https://0123456789abcdef0123456789abcdef@example.com/1", "0123456789abcdef0123456789abcdef"),
        ('{"user": "me", "client_secret": "x9y8z7w6v5"}', "x9y8z7w6v5"),
        ("db:\n  password: s3cr3t-value\n", "s3cr3t-value"),
        ("machine example.com login me password pa55word1", "pa55word1"),
        ("//example.com/:_authToken=t0ken-t0ken", "t0ken-t0ken"),
        ("db.example.com:5432:*:me:pa55\\:word1", "pa55:word1"),
        ("q7Zr-41vKx_mB09dLe-Xw2Tn_8sHc5Ya-Jd3Pf6Ug0R=", "q7Zr-41vKx_mB09dLe-Xw2Tn_8sHc5Ya-Jd3Pf6Ug0R"),
        (f"-----BEGIN PRIVATE KEY-----\n{'Ab1+' * 16}\n-----END PRIVATE KEY-----\n", "Ab1+" * 16),
    ],
)
@pytest.mark.parametrize("saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-16")])
def test_what_a_secret_file_gives_away(write, users_home, text, secret, saved):
    secrets = Secrets()
    secrets.learn_files([write(".env", saved(text + "\n"))])
    assert secrets.mask(secret).startswith("[secret:")


@pytest.mark.parametrize(
    "line",
    [
        *("DEBUG=true", "PORT=8080", "DB_PASSWORD=postgres", "PASSWORD=changeme", "TOKEN_TTL=86400000"),
        *("HOST=db.internal.example.com", "KEY_FILE=/etc/app/server.key", "AUTH_URL=https://example.com/oauth"),
        *("TOKEN_FIELD=access_token", "NODE_ENV=development", "SECRET=${OTHER_SECRET}", "IMAGE=python:3.11-slim"),
        *("AUTH_HOST=localhost:8080", "AUTH_USER_MODEL=accounts.CustomUser", "TOKENIZER_NAME=bert-base-uncased"),
        *("A_LONG_NAME_WITHOUT_A_VALUE=", "a_long_name_without_a_value=", "LISTEN=host:5432:db:me:read-only-1"),
        *("PASSWORD_RESET_PATH=/reset-password", "CACHE_KEY_PREFIX=myapp_v1", "APP_CREDENTIALS=service-account.json"),
    ],
)
def test_ordinary_text_is_not_masked(users_home, line):
    secrets = Secrets()
    secrets.learn_text(line)
    secrets.learn_environment(dict([line.split("=")]))
    assert secrets.mask(line) == line


def test_a_commit_or_a_folder_in_the_environment_is_not_masked():
    secrets, values = Secrets(), {"GITHUB_SHA": "4fdf1e6a" * 5, "PWD": "/work/App2024MainRepositoryCopy1", "A": "xterm"}
    secrets.learn_environment(values)
    assert secrets.mask(str(values)) == str(values)


@pytest.mark.parametrize(
    ("name", "arguments", "width"),
    [
        ("read_file", {"path": "bundle.js"}, 2000),
        ("grep", {"pattern": "^x"}, 200),
        ("grep", {"pattern": "next", "context": 1}, 200),
        ("run_command", {"command": "cat bundle.js"}, 1000),
    ],
)
async def test_a_line_that_is_cut_inside_a_secret_shows_none_of_it(run, write, name, arguments, width):
    write(".env", f"TOKEN={TOKEN}\n")
    write("bundle.js", f"{'x' * (width - 20)}{TOKEN}{'x' * 50}\nnext\n")
    assert "xx[secret:TOKEN]" in await run(name, **arguments)


@pytest.mark.parametrize("note", ["", "\n[All of it is in /tmp/1.txt, for read_file and grep.]"])
def test_both_sides_of_a_cut_are_masked_and_words_elsewhere_are_not(note):
    secrets = Secrets()
    secrets.learn_key("PASSWORD", "postgres-4711-postgres")
    masked = secrets.mask(shortened("postgres postgres-4711-postgres!postgres-4711-postgres postgres", 40, note))
    assert masked == f"postgres [secret:PASSWORD]\n[23 characters omitted.]{note}\n[secret:PASSWORD] postgres"


@pytest.mark.parametrize(
    ("written", "secret"),
    [
        ("`tr0ub4dor 3`", "tr0ub4dor 3"),
        ('"tr0ub\\"4dor"', 'tr0ub"4dor'),
        ("tr0ub4dor#the old one", "tr0ub4dor"),
        ("tr0ub4dor\N{NO-BREAK SPACE}", "tr0ub4dor"),
        ('"c0rrect-horse\nb4ttery-staple"', "b4ttery-staple"),
    ],
)
def test_a_password_is_masked_as_a_program_would_read_it(written, secret):
    secrets = Secrets()
    secrets.learn_text(f"PASSWORD={written}\nDEBUG=true\n")
    assert secrets.mask(f"<{secret}> true") == "<[secret:PASSWORD]> true"


def test_a_word_before_an_ellipsis_is_no_remainder_of_a_secret():
    secrets = Secrets()
    secrets.learn_text("DB_PASSWORD=Password123!\nSECRET_KEY=django-insecure-#x8k2m9\n")
    assert secrets.mask("Password… django-insecure- Password12…") == "Password… django-insecure- [secret:DB_PASSWORD]…"


def test_secrets_with_one_mask_each_return_to_their_own_line():
    secrets = Secrets()
    secrets.learn_text("PASSWORD=Pr0d-pass-111\nPASSWORD=T3st-pass-222\n")
    code = 'word = "Pr0d-pass-111"\ntest_word = "T3st-pass-222"\nif test:\n    word = "T3st-pass-222"\n'
    assert secrets.restored(secrets.mask(code) + "new = 1\n", code) == code + "new = 1\n"


@pytest.mark.parametrize("secret", ["tr0ub  4dor\t3", 'tr0ub"4\\dor', 'tr0ub  "4dör'])
@pytest.mark.parametrize("excerpt", [one_line, quoted_line, lambda text, limit: json.dumps(text)])
def test_a_password_is_masked_in_an_excerpt(secret, excerpt):
    secrets = Secrets()
    secrets.learn_key("PASSWORD", secret)
    assert secrets.mask(excerpt(f"<{secret}>", 100)).strip('"') == "<[secret:PASSWORD]>"


def test_a_password_of_little_but_spaces_does_not_mask_other_text():
    secrets = Secrets()
    secrets.learn_text('URL=postgres://u:%20%20%20@h/db\nPASSWORD="a       b"\n')
    assert secrets.mask("a b") == "a b"

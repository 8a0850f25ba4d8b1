import gzip
import threading

import pytest

from tests.support.model_server import ModelServer, Reply, call, say
from tests.support.user import ALLOW, DENY, until

PAGE = """<html><head><title>T</title><style>p {}</style></head><body><nav>Menu</nav><h1>Caf\xe9</h1>
<p>One   &amp;\n<a href="/b">two</a></p><script>x()</script><ul><li>a<li>b</ul><pre>  kept\n    as is</pre>"""


def moved(location):
    return Reply([], 302, {"Location": location})


@pytest.fixture
def site():
    sites = []

    def site(**pages):
        sites.append(ModelServer())
        sites[-1].pages = {f"/{name}": page for name, page in pages.items()}
        sites[-1].url = sites[-1].url.removesuffix("/v1")
        return sites[-1]

    yield site
    for each in sites:
        each.stop()


@pytest.fixture
def fetch(start, model):
    async def fetch(url, *answers, **flags):
        fetch.user = start(allow_fetch=True, auto=True, **flags)
        fetch.user.will_answer(*answers)
        model.script(call("http_fetch", url=url), say("ok"))
        await fetch.user.says("go")
        return model.results[-1]

    return fetch


async def test_a_page_becomes_readable_text_after_a_question_even_in_auto_mode(site, fetch):
    headers = {"Content-Type": "text/html; charset=latin-1", "Content-Encoding": "gzip"}
    url = site(a=moved("/page"), page=Reply([gzip.compress(PAGE.encode("latin-1"))], 200, headers)).url
    expected = f"T\n\n# Café\n\nOne & [two]({url}/b)\n\n- a\n- b\n\n```\n  kept\n    as is\n```"
    assert await fetch(f"{url}/a", ALLOW) == expected
    (asked,) = fetch.user.approvals
    assert f"Always allow http_fetch on {url.removeprefix('http://')} in this project" in str(asked["options"])


@pytest.mark.parametrize("answer", [ALLOW, DENY])
async def test_a_redirect_to_another_host_asks_again(site, fetch, answer):
    other = site(b=Reply([b"there"]))
    told = await fetch(f"{site(a=moved(f'{other.url}/b')).url}/a", ALLOW | {"scope": "session"}, answer)
    is_allowed = answer == ALLOW
    assert (told == "there") == is_allowed
    assert other.fetched == (["/b"] if is_allowed else [])


@pytest.mark.parametrize(
    ("page", "told"),
    [
        (moved("/a"), "more than 5 times"),
        (moved("file:///etc/passwd"), "Error"),
        (Reply([b"gone"], 404), "[Status 404.]\ngone"),
        (Reply([b"\0\1\2"], 200, {"Content-Type": "image/png"}), "not text"),
        (Reply([b"\xb1"], 200, {"Content-Type": "text/plain; charset=iso-8859-2"}), "ą"),
        (Reply(["é".encode()], 200, {"Content-Type": "text/plain; charset=unheard-of"}), "é"),
        (Reply([b"x"], 200, {"Content-Type": "text/plain; charset=base64"}), "not text"),
        (Reply([gzip.compress(b"x" * 30_000_000)], 200, {"Content-Encoding": "gzip"}), "Only the first 5.0 MB"),
        (Reply([b"x", threading.Event()]), "did not answer"),
    ],
)
async def test_limits(site, fetch, monkeypatch, page, told):
    if "answer" in told:
        monkeypatch.setattr("agent_ls.tools.http_fetch.TIME_LIMIT_SECONDS", 0.3)
    assert told in await fetch(f"{site(a=page).url}/a", allow=["http_fetch"])


async def test_it_can_be_cancelled(site, start, model):
    slow, user = site(a=Reply([threading.Event()])), start(allow_fetch=True, allow=["http_fetch"])
    model.script(call("http_fetch", url=f"{slow.url}/a"), say("ok"))
    turn_id = await user.send("go")
    await until(lambda: slow.fetched)
    await user.cancel("tool")
    assert (await user.ended(turn_id)).text == "ok"
    assert "cancelled" in model.results[0]

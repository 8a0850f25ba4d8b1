"""Settings and transcripts as people really save them."""

import pytest

from agent_ls.errors import UsageError
from agent_ls.protocol.events import UserMessage
from agent_ls.settings import McpServer, load_settings
from agent_ls.store.transcript_format import TranscriptRenderer, parse, title
from agent_ls.workspace.text import TextFile

CONFIG = 'version = 1\nsystem = "Réponds en français."\nmemory_mode = "window"\n'
SERVERS = '{"mcpServers": {"s": {"command": "café", "args": ["http://a/*b*/,]", "80"]}}}'


@pytest.fixture
def configured(home):
    def configured(data):
        home.mkdir()
        (home / "config.toml").write_bytes(data)
        return load_settings({})

    return configured


@pytest.mark.parametrize(
    "data",
    [
        *(CONFIG.replace("\n", "\r\n").encode(codec) for codec in ("utf-8-sig", "utf-16", "cp1252")),
        CONFIG.replace('memory_mode = "window"', 'Memory-Mode = " Window " ').encode(),
        CONFIG.replace("= 1", '= "1"').encode(),
    ],
)
def test_resaved_settings_mean_the_same(configured, data):
    settings = configured(data)
    assert settings.system == "Réponds en français."
    assert settings.memory_mode == "window"


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("auto =\u00a0true", "line 1.*no-break space"),
        ("auto = true\nmodel = “big”", "line 2.*left double quotation mark"),
        ('model = "C:\\models\\x.gguf"', "line 1.*single quotes"),
    ],
)
def test_a_mistake_that_is_hard_to_see_is_named(configured, text, told):
    with pytest.raises(UsageError, match=told):
        configured(text.encode())


@pytest.mark.parametrize(
    "data",
    [
        SERVERS.encode("utf-16"),
        f"// Mine.\r\n{SERVERS} /* The end. */".encode("utf-8-sig"),
        SERVERS.replace('"80"]}}}', '"80", ], // Last.\n}, },\n}').encode(),
        SERVERS.replace('"80"]', '80], "env": null, "timeout": null').encode(),
        SERVERS.replace('"mcpServers"', '"inputs": [], "servers"').encode(),
    ],
)
def test_mcp_servers_as_editors_write_them(write, data):
    servers = load_settings({"mcp_servers": str(write("mcp.json", data))}).mcp_servers
    assert servers == {"s": McpServer(command="café", args=["http://a/*b*/,]", "80"])}


def test_a_broken_list_of_mcp_servers_is_named_with_its_line(write):
    with pytest.raises(UsageError, match=r"mcp\.json is not valid JSON .*line 3"):
        load_settings({"mcp_servers": str(write("mcp.json", "/* one\ntwo */\n{oops}"))})


def test_a_heading_with_no_break_spaces_is_still_one():
    (exchange,) = parse(title("x") + "##\u00a0You\u00a0(today)\nq\n##\u00a0Agent\u00a0\na\n", "")
    assert exchange.question == "q"
    assert exchange.answer == "a"


def test_a_nul_in_a_message_does_not_make_the_transcript_binary():
    saved = TextFile.decode((title("x") + TranscriptRenderer().render(UserMessage(text="a\0b"))).encode())
    assert parse(saved.text, "")[0].question == "a\ufffdb"

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from agent_ls.protocol.events import Status
from agent_ls.terminal.screen.formatter import Formatter
from agent_ls.terminal.screen.markdown import MarkdownStream
from agent_ls.terminal.status import status_lines
from agent_ls.terminal.text import StreamCleaner, harmless

BITS = [
    "\n",
    "\n",
    "\r\n",
    "# ",
    "- ",
    "1. ",
    "> ",
    "  ",
    "\t",
    "**",
    "`",
    "```",
    "```py\n",
    "~~~",
    "|",
    "a | b\n--|--\n",
]
BITS += [
    "word ",
    "日本語",
    "e\u0301",
    '"""',
    "[/]",
    "[a](b)",
    "<b>",
    "\\",
    "\x1b[?1049h",
    "\x1b]0;t\x07",
    "&#27;",
    "---",
]


def render(pieces, width=40, colour=False):
    stream, clean, rows = MarkdownStream(Formatter(lambda: width, colour)), StreamCleaner(), []
    for piece in pieces:
        rows += stream.feed(clean(piece))
        assert all(cell_len(harmless(row)) <= width for row in stream.preview(5))
    return rows + stream.finish()


@given(st.lists(st.sampled_from(BITS), max_size=30).map("".join), st.lists(st.integers(0, 150)), st.integers(20, 50))
def test_the_result_is_the_same_however_the_text_was_cut(text, cuts, width):
    edges = [0, *sorted(cuts), len(text) + 150]
    pieces = [text[start:end] for start, end in pairwise(edges)]
    assert render(pieces, width, True) == render([text], width, True)
    assert "\x1b" not in "".join(render(pieces, width))


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("## Title ##\nSome **bold**, `x[i]`, [/] and <b>", "Title\nSome bold, x[i], [/] and <b>"),
        ("- " + "word " * 9 + "\n  2. two", "• word word word word word word word\n  word word\n  2. two"),
        ("> quoted\n>\n> - item", "│ quoted\n│\n│ • item"),
        ("snake_case_name, 2 * 3 * 4, a | b\nnext", "snake_case_name, 2 * 3 * 4, a | b\nnext"),
        ("Code:\n\n    a*b*c \\* __x__\n- item\n\n    **b**", "Code:\n\n    a*b*c \\* __x__\n• item\n\n    b"),
        ("See [docs](http://x/y)", "See docs (http://x/y)"),
        ("````md\n```\n# **raw** " + "x" * 50 + "\n````\n**b**", "````md\n```\n# **raw** " + "x" * 50 + "\n````\nb"),
        (
            "| 名前 | n |\n|---|--:|\n| `a\\|b` | 10 |\nend",
            "┌──────┬────┐\n│ 名前 │  n │\n├──────┼────┤\n│ a|b  │ 10 │\n└──────┴────┘\nend",
        ),
    ],
)
def test_what_markdown_looks_like(text, shown):
    assert "\n".join(row.rstrip() for row in render([text])) == shown


def test_a_string_over_several_lines_keeps_its_colour():
    rows = render(['```python\nx = """\nif\n"""\nif\n```'], colour=True)
    assert rows[2] == "\x1b[33mif\x1b[0m"
    assert rows[4] == "\x1b[94mif\x1b[0m"


def test_the_status_line():
    counts = {"tool_count": 8, "context_tokens": 3120, "context_estimated": True, "context_window": 16384}
    path = "/a/rather/long/path/to/the/api/server"
    status = Status(conversation_id="c", workspace=path, mode="auto", model="m", location="in-process", **counts)
    assert status_lines(status)[0] == "…/api/server · auto · ctx ~3.1k/16k · 8 tools · m (in-process)"


def test_double_underscores_belong_to_a_name():
    stream = MarkdownStream(Formatter(lambda: 80, False))
    assert stream.feed("I changed a/__init__.py.") + stream.finish() == ["I changed a/__init__.py."]

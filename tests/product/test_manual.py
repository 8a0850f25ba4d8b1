"""The links in the manual lead somewhere, and its example of a tool works."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from agent_ls import tools
from tests.support.requirements import REPOSITORY

PAGES = [
    REPOSITORY / "README.md",
    REPOSITORY / "CHANGELOG.md",
    REPOSITORY / "benchmarks/README.md",
    *sorted(REPOSITORY.glob("docs/*.md")),
]


def nodes(page: Path, *types: str) -> list[SyntaxTreeNode]:
    tokens = MarkdownIt().enable("table").parse(page.read_text("utf-8"))
    return [node for node in SyntaxTreeNode(tokens).walk() if node.type in types]


def anchors(page: Path) -> set[str]:
    """Returns the anchors that GitHub derives from the page's headings."""
    titles = [heading.children[0].content for heading in nodes(page, "heading")]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def broken_links(page: Path) -> Iterator[str]:
    for node in nodes(page, "link", "image"):
        link = str(node.attrs.get("href") or node.attrs["src"])
        address = urlsplit(link)
        if address.scheme:
            continue
        target = page.parent / unquote(address.path) if address.path else page
        if not target.exists() or (address.fragment and address.fragment not in anchors(target)):
            yield link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(REPOSITORY)))
def test_every_relative_link_resolves(page):
    assert list(broken_links(page)) == []


def test_a_missing_file_and_a_missing_heading_are_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `title`\n\n[good](#a-title), [no heading](#other), [no file](gone.md)\n")
    assert list(broken_links(page)) == ["#other", "gone.md"]


async def test_the_example_tool_of_the_architecture_page_works(run, write, monkeypatch):
    code = nodes(REPOSITORY / "docs/architecture.md", "fence")[0].content
    module = {"__name__": __name__}
    exec(code, module)
    monkeypatch.setattr(tools, "_DEFAULT", (*tools._DEFAULT, module["CountLines"]))
    write("a.py", "one\ntwo\n")
    assert await run("count_lines", path="a.py") == "a.py has 2 lines."

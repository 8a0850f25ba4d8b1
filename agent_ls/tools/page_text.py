"""The text that a reader would see on an HTML page."""

import re
from contextlib import suppress
from html.parser import HTMLParser
from urllib.parse import urljoin

_HIDDEN = frozenset("script style noscript template svg nav".split())
_BLOCKS = frozenset(
    "p div section article header footer main aside title br hr tr ul ol dl dt dd table blockquote pre".split()
)


def page_text(html: str, url: str) -> str:
    page = _Page(url)
    page.feed(html)
    page.close()
    return re.sub(r"\n{3,}", "\n\n", "\n".join(map(str.rstrip, "".join(page.pieces).split("\n")))).strip()


class _Page(HTMLParser):
    def __init__(self, url: str) -> None:
        super().__init__()
        self.pieces = ["\n"]
        self._url, self._link = url, ""
        self._hidden_depth = self._verbatim_depth = 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._hidden_depth += tag in _HIDDEN
        self._verbatim_depth += tag == "pre"
        if re.fullmatch("h[1-6]", tag):
            self._add(f"\n\n{'#' * int(tag[1])} ")
        elif tag == "a":
            self._link = dict(attrs).get("href") or ""
        else:
            self._add({"li": "\n- ", "td": "\t", "th": "\t"}.get(tag, "\n" * (tag in _BLOCKS)))

    def handle_endtag(self, tag: str) -> None:
        if tag == "a" and self._link and not self._link.startswith(("#", "javascript:")):
            with suppress(ValueError):
                self._add(f" ({urljoin(self._url, self._link)})")
        self._add("\n" * bool(tag in _BLOCKS or re.fullmatch("h[1-6]", tag)))
        self._hidden_depth = max(0, self._hidden_depth - (tag in _HIDDEN))
        self._verbatim_depth = max(0, self._verbatim_depth - (tag == "pre"))

    def handle_data(self, data: str) -> None:
        text = data if self._verbatim_depth else re.sub(r"\s+", " ", data)
        self._add(text.lstrip(" ") if self.pieces[-1][-1].isspace() and not self._verbatim_depth else text)

    def _add(self, text: str) -> None:
        if text and not self._hidden_depth:
            self.pieces.append(text)

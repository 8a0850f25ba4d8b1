"""Turns an HTML page into the Markdown that a model reads."""

from urllib.parse import urljoin

_UNREAD_ELEMENTS = "script, style, noscript, template, svg, nav"


def page_text(html: str, url: str) -> str:
    from turbohtml import Markdown, parse

    page = parse(html, positions=False)
    page.remove(_UNREAD_ELEMENTS)
    page.rewrite_links(lambda link: _address(link, url))
    style = Markdown(
        links=Markdown.Links(skip_internal=True),
        images=Markdown.Images(mode="alt"),
        # A model would copy the backslashes into the names that it uses.
        escaping=Markdown.Escaping(mode="none", asterisks=False, underscores=False),
    )
    title = page.select_one("head > title")
    return f"{title.text.strip() if title else ''}\n\n{page.to_markdown(style)}".strip()


def _address(link: str, page_url: str) -> str:
    """Returns a link's full address. One that leads to no other page becomes `#`, which is left out."""
    try:
        return "#" if link.startswith(("#", "javascript:")) else urljoin(page_url, link)
    except ValueError:
        return "#"

import pytest

from agent_ls.tools.page_text import page_text


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ('<a href="../c">c</a>', "[c](http://host/c)"),
        ('<a href="#top">top</a> <a href="javascript:go()">go</a> <a href="http://[">bad</a>', "top go bad"),
        ("<p>__init__(*args)</p>", "__init__(*args)"),
        ("<ol><li>a<ul><li>b</ul></ol>", "1. a\n   - b"),
        ('<pre class="language-py">if a:\n    b</pre>', "```py\nif a:\n    b\n```"),
        ('<img src="data:image/png;base64,AAAA" alt="A chart">', "A chart"),
        ("<nav>Menu</nav><script>x()</script>", ""),
    ],
)
def test_a_page_reads_as_markdown(html, text):
    assert page_text(html, "http://host/a/b") == text


@pytest.mark.parametrize("opening", ["<div>", "<ul><li>", "<blockquote>", "<table><tr><td>"])
def test_deep_nesting_keeps_the_text_and_adds_little(opening):
    html = opening * 20_000 + "deep"
    text = page_text(html, "http://host/")
    assert "deep" in text
    assert len(text) < 10 * len(html)

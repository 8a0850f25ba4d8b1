"""Properties of the text layer and of diffs."""

import subprocess

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from agent_ls.agent.guided.review import as_edits
from agent_ls.errors import ToolError
from agent_ls.tools.edit_file import Edit
from agent_ls.workspace.diff import apply_hunks, carry_over, find_hunks, split_lines, unified
from agent_ls.workspace.text import TextFile

texts = st.text("ab é😀\n\n\x0c\u2028", max_size=40)


@given(
    texts, texts, st.sampled_from(["utf-8", "utf-16-le", "utf-32-be", "gb18030"]), st.sampled_from(["\n", "\r\n", "\r"])
)
def test_a_spliced_file_is_the_new_text_in_the_old_form(old, new, codec, line_end):
    assume("\n" in old)
    file = TextFile(old.replace("\n", line_end).encode(codec), codec)
    assert file.with_text(new).data == new.replace("\n", line_end).encode(codec)


@given(
    st.lists(st.sampled_from([b"\xff", b"\xe2\x82", b"\xf0\x9f", "é".encode(), b"a", b" ", b"\n"]), max_size=12),
    st.data(),
)
def test_undecodable_bytes_survive_an_edit_beside_them(pieces, data):
    at = data.draw(st.integers(0, len(pieces)))
    before, after = b"".join(pieces[:at]), b"".join(pieces[at:])
    file = TextFile(before + b"1" + after)
    assert file.with_text(file.text.replace("1", "22")).data == before + b"22" + after


@given(texts, texts)
def test_hunks_and_edits_lead_to_the_new_text(old, new):
    assert apply_hunks(old, find_hunks(old, new)) == new
    for edit in as_edits(old, new):
        old = Edit(**edit).apply(old)
    assert old == new


@given(st.lists(st.sampled_from("=ot"), min_size=1, max_size=12))
def test_changes_to_different_lines_are_both_kept(marks):
    def version(changers):
        return "".join(f"{mark if mark in changers else 'line'} {n}\n" for n, mark in enumerate(marks))

    assert carry_over(version(""), version("o"), version("t")) == version("ot")


def test_two_insertions_at_one_place_overlap():
    assert carry_over("a\n", "a\nours\n", "a\ntheirs\n") is None


def test_git_accepts_our_diffs(tmp_path):
    old = "".join(f"line {n}\n" for n in range(30)) + "end"
    new = "top\n" + old.replace("line 3\n", "").replace("line 20", "twenty\nmore") + " changed"
    (tmp_path / "f").write_text(old)
    patch = "--- a/f\n+++ b/f\n" + unified(split_lines(old), find_hunks(old, new))
    subprocess.run(["git", "apply"], input=patch.encode(), cwd=tmp_path, check=True)
    assert (tmp_path / "f").read_text() == new


@pytest.mark.parametrize(
    ("text", "codec"),
    [
        ("# Größe ändern, s'il vous plaît\n", "cp1252"),
        ("# Это комментарий на русском языке, который объясняет функцию\n", "cp1251"),
        ("# これは日本語のコメントです。関数の説明をします。\n", "cp932"),
        ("# 这是一个中文注释，用来解释这个函数的作用和返回值。\n", "gb18030"),
        ("# Привет\n", "cp1251"),
        ("x = 1  # Привет, мир и я\n", "cp1251"),
        ("# 中文\n", "gbk"),
        ("# 读取配置文件\n", "gbk"),
        ("# 설정 파일 읽기\n", "cp949"),
        ("# 設定を読みこむ\n", "cp932"),
        ("x" * 8191 + "é\n", "utf-8"),
        ("name = 1\n", "utf-16-le"),
        ("name = 1\n", "utf-32"),
    ],
)
def test_common_encodings_are_recognised(text, codec):
    assert TextFile.decode(text.encode(codec)).text == text


def test_no_new_character_is_written_in_a_doubtful_encoding():
    file = TextFile.decode("# привет\nn=1\n".encode("cp866"))
    assert file.with_text(file.text.replace("1", "2")).data == "# привет\nn=2\n".encode("cp866")
    with pytest.raises(ToolError, match="too short"):
        file.with_text(file.text.replace("1", "'да'"))

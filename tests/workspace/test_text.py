"""Properties of the text layer and of diffs."""

import subprocess

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from agent_ls.errors import ToolError
from agent_ls.tools.edit_file import edits_between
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
    for edit in edits_between(old, new):
        old = edit.apply(old)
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


@settings(deadline=None)  # The first call loads chardet's models.
@given(st.binary(max_size=30), st.binary(max_size=30))
def test_whatever_the_guess_an_edit_keeps_the_other_bytes(before, after):
    file = TextFile.decode(before + b"\n n = 12345 \n" + after)
    assume(file and file.text.count("12345") == 1)
    assert file.with_text(file.text.replace("12345", "6")).data == before + b"\n n = 6 \n" + after


def test_utf_16_that_ends_in_half_a_character_is_binary():
    assert TextFile.decode(b"\xff\xfek\x00\n") is None


def test_a_declared_encoding_takes_new_characters():
    file = TextFile.decode(b"#!/bin/python\n# coding: latin-1\nname = 'Zo\xeb'\n")
    assert file.with_text(file.text.replace("Zo", "Chlo\xe9 and Zo")).data.endswith(b"'Chlo\xe9 and Zo\xeb'\n")


def test_the_editors_reading_settles_a_doubtful_encoding():
    text = "# привет\nn=1\n"
    file = TextFile.decode(text.encode("cp866")).read_as(text)
    assert file.with_text("# да\nn=1\n").data == "# да\nn=1\n".encode("cp866")


def test_no_new_character_is_written_in_a_doubtful_encoding():
    file = TextFile.decode("# привет\nn=1\n".encode("cp866"))
    assert file.with_text(file.text.replace("1", "2")).data == "# привет\nn=2\n".encode("cp866")
    with pytest.raises(ToolError, match="uncertain"):
        file.with_text(file.text.replace("1", "'да'"))

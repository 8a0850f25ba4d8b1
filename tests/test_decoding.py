import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_ls.decoding import Encoding, decode, detect

CODE = "# This function returns the total of all the prices.\ntotal = sum(prices)\n" * 1000


@pytest.mark.parametrize("around", ["", CODE], ids=["alone", "amid code"])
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
        ("name = 1\n", "utf-8-sig"),
        ("name = 1\n", "utf-16"),
        ("name = 1\n", "utf-16-le"),
        ("name = 1\n", "utf-32"),
    ],
)
def test_common_encodings_are_recognised(text, codec, around):
    text = f"import os\n{around}{text}{around}"
    assert decode(text.encode(codec)) == text


@pytest.mark.parametrize(
    "text",
    [
        "",
        "\x1b[31mred\x1b[0m\n",
        "%PDF-1.4 is the header\n",
        "a+AGE-b\n",
        '<meta charset="shift_jis">é\n',
        "a stray NUL follows this rather long line\0\n",
        pytest.param("x" * 3_000_000 + "é", id="at the end of a long line"),
        pytest.param("x\n" * 1_000_000 + "é", id="after many lines"),
    ],
)
def test_utf_8_that_looks_like_something_else_is_utf_8(text):
    assert detect(text.encode()) == Encoding("utf-8")


@settings(deadline=None)  # The first call loads chardet's models.
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0")))
def test_any_utf_8_is_read_as_utf_8(text):
    assert decode(f"#{text}".encode()) == f"#{text}"


@pytest.mark.parametrize("data", [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", bytes(100), bytes(range(256))])
def test_binary_data_has_no_text(data):
    assert decode(data) is None


def test_starting_does_not_import_the_libraries():
    script = "import sys, agent_ls.cli, agent_ls.service; print({'chardet', 'turbohtml'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"

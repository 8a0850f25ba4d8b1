"""Attaching images in a real Neovim."""

import base64
import shlex

import pytest
from PIL import Image

from tests.support import neovim
from tests.support.model_server import say
from tests.support.neovim import CHAT, INPUT, on_both_versions

nvim, version = neovim.nvim, neovim.version


@pytest.fixture
def shot(tmp_path):
    """It lies outside the workspace."""
    path = tmp_path / "it's a shot.PNG"
    Image.new("RGB", (4, 4), "red").save(path)
    return path


def is_sent(nvim, model, image):
    model.script(say("Seen."))
    nvim.send("look")
    nvim.finishes("Seen.")
    return base64.b64encode(image.read_bytes()).decode() in str(model.messages)


@on_both_versions
def test_a_dropped_image_is_attached_however_its_path_is_written(nvim, model, shot):
    chip = f"Message  {shot.name} ×"
    escaped = str(shot).replace(" ", "\\ ").replace("'", "\\'")
    nvim.keys(":Agent<CR><Esc>")
    for dropped in (str(shot), f"{shlex.quote(str(shot))} ", escaped, f'"{shot}" {escaped}', f"{shot.as_uri()}\r\n"):
        nvim.paste(dropped)
        assert nvim.winbar(INPUT).strip() == chip
        nvim.keys("<BS>")
        assert nvim.winbar(INPUT).strip() == "Message"
    nvim.go_to(CHAT)
    nvim.paste(escaped[:9], escaped[9:20], escaped[20:])
    assert nvim.draft == ""
    assert is_sent(nvim, model, shot)
    assert f"+ {shot.name}" in nvim.chat


def test_any_other_paste_stays_text(nvim, shot, write):
    nvim.paste(str(shot))
    nvim.keys(":Agent<CR>")
    assert nvim.eval("getbufline(1, 1)") == [str(shot)]
    for pasted in (f"see {shot}", str(write("a.txt")), write("b.png").name, "/absent.png", "it's\n\n  two\n"):
        nvim.keys("<Esc>ggdGi")
        nvim.paste(pasted[:3], pasted[3:])
        assert nvim.draft == pasted
    assert nvim.winbar(INPUT).strip() == "Message"


def test_a_file_is_attached_by_name_unless_it_is_too_large(nvim, model, shot, tmp_path):
    with (tmp_path / "huge.jpg").open("wb") as file:
        file.truncate(20 * 2**20 + 1)
    nvim.command(f"Agent attach {tmp_path}/huge.jpg")
    assert nvim.notifications == ["agent-ls: huge.jpg is larger than 20 MB, so it was not attached."]
    assert nvim.winbar(INPUT).strip() == "Message"
    nvim.command(f"Agent attach {shot}")
    assert is_sent(nvim, model, shot)


@on_both_versions
def test_the_clipboards_image_is_pasted(nvim, model, shot, tmp_path):
    programs, clipboard = tmp_path / "bin", tmp_path / "clipboard"
    programs.mkdir()
    nvim.lua("vim.env.PATH, vim.env.DISPLAY = ..., ':scripted'", str(programs))
    nvim.command("Agent paste")
    assert "wl-paste, xclip or pngpaste" in nvim.notifications[-1]
    (programs / "xclip").write_text(f"#!/bin/sh\nexec /bin/cat {shlex.quote(str(clipboard))}\n")
    (programs / "xclip").chmod(0o755)
    for content, problem in ((b"words", "holds no image"), (shot.read_bytes() + bytes(20 * 2**20), "than 20 MB")):
        clipboard.write_bytes(content)
        nvim.command("Agent paste")
        assert problem in nvim.notifications[-1]
    clipboard.write_bytes(shot.read_bytes())
    nvim.keys(":Agent<CR><C-v>")
    nvim.until(lambda: "clipboard-1.png ×" in nvim.winbar(INPUT))
    assert is_sent(nvim, model, shot)

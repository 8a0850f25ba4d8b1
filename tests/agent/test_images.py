import base64
import io

import pytest
from PIL import Image

from agent_ls.workspace.images import image_part
from tests.support.images import PNG, PNG_TEXT, picture
from tests.support.model_server import fail, read, say

PASTED = [{"type": "image", "data": PNG_TEXT}]


async def test_a_mentioned_image_is_still_there_after_a_resume(start, model, root):
    shot = root.parent / "my shot.png"
    shot.write_bytes(PNG)
    model.script(say("red"), say("still"))
    user = start()
    await user.says(f'what is @"{shot}"?')
    await user.close()
    shot.unlink()
    await start(resume="last").says("and now?")
    assert model.dialogue[0][1][1] == {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG_TEXT}"}}


async def test_a_link_in_the_project_attaches_no_image_from_outside(start, model, root):
    (root.parent / "private.png").write_bytes(PNG)
    (root / "logo.png").symlink_to("../private.png")
    model.script(say("ok"))
    assert "outside the workspace" in (await start().says("see @logo.png")).notices


async def test_a_model_that_cannot_see_says_so_before_anything_is_sent(start, model, write):
    model.pages["/props"] = {"modalities": {"vision": False}, "default_generation_settings": {"n_ctx": 16384}}
    write("a.png", PNG)
    user = start()
    assert "cannot see images. Nothing was sent." in (await user.says("look", attachments=PASTED)).notices
    assert model.requests == []
    model.script(read("a.png"), say("ok"))
    await user.says("read it")
    assert model.dialogue[0] == ("user", "read it")
    assert "cannot see images" in model.results[0]


async def test_a_server_that_refuses_images_gets_the_conversation_without_them(start, model):
    model.fallback = lambda request: fail(400, "unknown variant") if "image_url" in str(request) else say("ok")
    user = start()
    assert "gets no images from now on" in (await user.says("look", attachments=PASTED)).notices
    assert (await user.says("go on")).text == "ok"
    assert len(model.requests) == 4


async def test_a_damaged_image_never_enters_the_history(start, model, write):
    write("cut.png", picture((300, 300))[:200])
    model.script(say("ok"))
    assert "cut.png is damaged" in (await start().says("see @cut.png")).notices
    assert model.dialogue == [("user", "see @cut.png")]


@pytest.mark.parametrize("form", ["PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF"])
def test_a_large_image_of_any_form_is_made_smaller(form):
    sent = Image.open(io.BytesIO(base64.b64decode(image_part("a", picture((4000, 100), form)).data)))
    assert (sent.format, sent.size) == ("PNG", (2000, 50))


def test_a_photo_is_turned_upright_and_loses_its_metadata():
    exif = Image.Exif()
    exif.update({274: 6, 271: "Camera"})
    data = base64.b64decode(image_part("a", picture((40, 10), "JPEG", exif=exif)).data)
    assert Image.open(io.BytesIO(data)).size == (10, 40)
    assert b"Camera" not in data

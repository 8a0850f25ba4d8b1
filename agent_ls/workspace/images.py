"""Makes an image fit to send. A provider that refused it would refuse every later request of the conversation."""

import base64
import io
import warnings

from agent_ls.errors import ToolError
from agent_ls.protocol.limits import MAX_IMAGE_BYTES
from agent_ls.protocol.parts import ImagePart

LONGEST_SIDE = 2000
MAX_SENT_BYTES = 2**20
_SENT_AS_THEY_ARE = ("PNG", "JPEG")
_FORMATS = (*_SENT_AS_THEY_ARE, "GIF", "WEBP", "BMP", "TIFF")


def image_part(name: str, data: bytes) -> ImagePart:
    """It blocks, and raises ToolError."""
    from PIL import Image, ImageOps

    if len(data) > MAX_IMAGE_BYTES:
        raise ToolError(f"{name} is larger than {MAX_IMAGE_BYTES >> 20} megabytes.")
    try:
        with warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning):
            image = Image.open(io.BytesIO(data), formats=_FORMATS)
        image.load()
        form, is_small = image.format, max(image.size) <= LONGEST_SIDE and len(data) <= MAX_SENT_BYTES
        if not (is_small and form in _SENT_AS_THEY_ARE and not image.getexif()):  # EXIF may say where it was taken.
            upright = ImageOps.exif_transpose(image).convert("RGBA")
            upright.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
            flat = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB")
            for form in _SENT_AS_THEY_ARE:
                flat.save(written := io.BytesIO(), form, exif=b"")
                data = written.getvalue()
                if len(data) <= MAX_SENT_BYTES:
                    break
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise ToolError(f"{name} has too many pixels.") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise ToolError(f"{name} is damaged, or is no PNG, JPEG, GIF, WebP, BMP or TIFF image.") from error
    return ImagePart(name=name, media_type=f"image/{str(form).lower()}", data=base64.b64encode(data).decode())

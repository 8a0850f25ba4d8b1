import base64
import io

from PIL import Image


def picture(size=(8, 8), form="PNG", **options):
    Image.new("RGB", size, "red").save(written := io.BytesIO(), form, **options)
    return written.getvalue()


PNG = picture()
PNG_TEXT = base64.b64encode(PNG).decode()

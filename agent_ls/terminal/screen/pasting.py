"""Gets images into the draft. A terminal delivers a dropped file as a paste of its path."""

import os
import shlex
from contextlib import suppress
from pathlib import Path

from agent_ls.protocol.base import path_from_uri
from agent_ls.protocol.methods import ImageAttachment
from agent_ls.protocol.parts import is_named_like_an_image

_LONGEST_DROP = 4096


def dropped_images(pasted: str) -> list[ImageAttachment]:
    """Gives none unless the paste is nothing but the full paths of images, bare or quoted as for a shell."""
    if len(pasted) > _LONGEST_DROP:
        return []
    readings = [pasted.strip().splitlines()]
    with suppress(ValueError):
        readings.append(shlex.split(pasted))
    for names in readings:
        with suppress(OSError, ValueError):
            paths = [path_from_uri(name) or Path(os.path.expanduser(name)) for name in names]
            if paths and all(
                path.is_absolute() and is_named_like_an_image(path.name) and path.is_file() for path in paths
            ):
                return list(map(ImageAttachment.of_file, paths))
    return []

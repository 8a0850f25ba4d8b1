"""How much may come in at once. More is refused where it arrives, before it can fill the memory."""

MAX_PROMPT_LENGTH = 10_000_000
PROMPT_TOO_LONG = f"The prompt is longer than {MAX_PROMPT_LENGTH:,} characters. Put the text in a file, and name that."
MAX_MESSAGE_BYTES = 256 * 2**20
"""An editor's message may be this long. That holds the largest file, with room for JSON's escapes."""
OVERSIZED_MESSAGE = b"\xff"
"""This stands for a message that was too large to keep. It is not UTF-8, so no real one looks like it."""
MESSAGE_TOO_LARGE = f"The message is larger than {MAX_MESSAGE_BYTES >> 20} megabytes."
MAX_FRAME_BYTES = 32 * 2**20
"""One frame of a model's stream may be this long."""
MAX_NESTING = 64
"""A call's arguments may be nested this deep. pydantic cannot store much more than 250 levels."""
MAX_IMAGE_BYTES = 20 * 2**20

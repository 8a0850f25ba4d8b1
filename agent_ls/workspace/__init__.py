"""The user's files: their text, their open buffers, and changes to them."""

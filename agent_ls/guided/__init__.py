"""The guided style: the program walks the steps, and a small model fills them in."""

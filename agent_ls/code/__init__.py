"""Answers questions about code from the best source at hand. Start at `code.py`."""

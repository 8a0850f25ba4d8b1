"""A coding agent that works in live buffers and asks before it changes anything."""

__version__ = "0.1.0"

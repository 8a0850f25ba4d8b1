"""The REPL for a real terminal: finished lines in the scrollback, and a live area below them."""

"""The REPL for a real terminal prints finished lines into the scrollback, and redraws a live area below them."""

"""The language models, local and remote."""

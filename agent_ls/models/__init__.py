"""This package runs the language models, local and remote."""

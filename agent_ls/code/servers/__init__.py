"""The language servers that we start ourselves, when no editor has one for a language."""

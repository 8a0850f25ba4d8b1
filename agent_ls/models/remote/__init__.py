"""These models run behind HTTP. `model.py` does the talking, and each API's module only translates."""

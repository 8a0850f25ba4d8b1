"""What is said to models, as text files."""

from functools import cache
from importlib import resources


@cache
def prompt(name: str) -> str:
    return resources.files(__name__).joinpath(f"{name}.md").read_text("utf-8").strip()

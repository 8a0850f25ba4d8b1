"""What is said to models, as text files."""

from functools import cache
from importlib import resources


@cache
def prompt(name: str, package: str = __name__) -> str:
    return resources.files(package).joinpath(f"{name}.md").read_text("utf-8").strip()

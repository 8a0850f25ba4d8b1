"""Writes a file's outline for the model, so that it can go to the right part of a long file."""

from collections.abc import Sequence

from agent_ls.code.outline import Definition

_MINOR_KINDS = ("variable", "constant", "field", "attribute")


def outline_text(definitions: Sequence[Definition], limit: int) -> str:
    """Where not all fits, members that are mere values go first, then the deepest levels. It may be empty."""
    major = [each for each in definitions if each.kind not in _MINOR_KINDS]
    choices = [
        [each for each in definitions if each.kind not in _MINOR_KINDS or not each.within],
        major,
        [each for each in major if len(each.within) < 2],
        [each for each in major if not each.within],
    ]
    lines: list[str] = []
    for choice in filter(None, choices):
        lines = [f"{each.lines.start + 1}-{each.lines.stop} {each.kind} {each.qualified_name}" for each in choice]
        if sum(len(line) + 1 for line in lines) <= limit:
            break
    if not lines:
        return ""
    kept = "\n".join([*lines, ""])[:limit].split("\n")[:-1]
    rest = [f"And {len(lines) - len(kept)} more."] if len(kept) < len(lines) else []
    return "\n".join(["[Outline of the file, by lines:", *kept, *rest]) + "]"

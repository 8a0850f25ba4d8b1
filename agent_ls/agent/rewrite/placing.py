"""Gives the ways in which a piece of code could be indented in the range, the likeliest first."""

import re
from collections.abc import Iterator

from agent_ls.agent.rewrite.indentation import indentation_of, margin_of, shifted, step_of, with_step, written_lines
from agent_ls.agent.rewrite.selection import Selection

_USUAL_STEP = " " * 4
_UNFINISHED_LINE = re.compile(r"[\s=+\-*/%&|^<,(\[]$")
_CLOSING_LINE = re.compile(r"\s*(?:[})\]]|</|end\b|fi\b|done\b)")


def placements(selection: Selection, code: str) -> Iterator[str]:
    for styled in _in_the_files_style(selection, code):
        if selection.starts_a_line:
            yield from (in_its_lines(selection, each) for each in _as_whole_lines(selection, styled))
        elif selection.text or selection.rest_of_line.strip():
            yield from _within_a_line(selection, styled)
        else:
            yield from _at_the_end_of_a_line(selection, styled)


def in_its_lines(selection: Selection, code: str) -> str:
    """The range may begin after the indentation, and may end with line ends or in front of other code."""
    old, start_of_line = selection.text, selection.start_of_line
    code = code.removeprefix(start_of_line) if code.startswith(start_of_line) else code.lstrip(" \t")
    if old.strip():
        space_before, space_after = _space_around(old)
        return space_before[: space_before.rfind("\n") + 1] + code + space_after
    if selection.rest_of_line.strip():
        return f"{code}\n{start_of_line}"
    return code + ("\n" if old.endswith("\n") or not selection.after else "")


def _in_the_files_style(selection: Selection, code: str) -> Iterator[str]:
    ours, theirs = step_of(selection.whole), step_of(code)
    if ours and not theirs and margin_of(code) and "\t" in ours + margin_of(code):
        theirs = "\t" if "\t" in margin_of(code) else _USUAL_STEP
    if ours and theirs and ours != theirs:
        yield with_step(code, theirs, ours)
    yield code


def _as_whole_lines(selection: Selection, code: str) -> Iterator[str]:
    margin, (first, _, rest) = margin_of(code), code.partition("\n")
    old_lines = written_lines(selection.start_of_line + selection.text) if selection.text.strip() else []
    for wanted in [margin_of("\n".join(old_lines))] if old_lines else _margins_at_the_cursor(selection, margin):
        yield shifted(code, margin, wanted)
        only_the_first_line_lost_it = rest and not indentation_of(first) and margin_of(rest).startswith(wanted)
        if only_the_first_line_lost_it:
            yield wanted + code
    yield code
    if old_lines:  # Some lines never move, such as those of a long string.
        unmoved = {line for line in old_lines if not indentation_of(line)}
        margins = indentation_of(first), indentation_of(old_lines[0])
        yield "\n".join(line if line in unmoved else shifted(line, *margins) for line in code.split("\n"))


def _margins_at_the_cursor(selection: Selection, of_the_code: str) -> list[str]:
    own_line = selection.start_of_line + selection.rest_of_line
    previous = written_lines(f".\n{selection.before}")[-1]
    following = written_lines(f"{selection.after}\n.")[0]
    of_the_block = indentation_of(previous if _CLOSING_LINE.match(following) else following)
    likeliest = indentation_of(own_line) if own_line else of_the_code or of_the_block
    return [likeliest, of_the_block, indentation_of(previous), _deeper(selection, previous)]


def _within_a_line(selection: Selection, code: str) -> Iterator[str]:
    margin, (first, line_end, rest) = indentation_of(selection.start_of_line), code.partition("\n")
    space_before, space_after = _space_around(selection.text) if selection.text.strip() else ("", "")
    variants = [shifted(rest, indentation_of(first), margin), rest]
    if margin_of(rest) == margin_of(selection.text.partition("\n")[2]) != "":  # They stand where the old lines did.
        variants.reverse()
    return (space_before + first.lstrip() + line_end + following + space_after for following in variants)


def _at_the_end_of_a_line(selection: Selection, code: str) -> list[str]:
    """Unless the line is unfinished, the code is meant for the next one."""
    line = selection.start_of_line
    margins = [indentation_of(line), _deeper(selection, line)]
    if line.endswith(("{", ":")):
        margins.reverse()
    below = ["\n" + shifted(code, margin_of(code), wanted) for wanted in margins]
    beside = list(_within_a_line(selection, code))
    return [*beside, *below] if _UNFINISHED_LINE.search(line) else [*below, *beside]


def _deeper(selection: Selection, line: str) -> str:
    return indentation_of(line) + (step_of(selection.whole) or _USUAL_STEP)


def _space_around(text: str) -> tuple[str, str]:
    return text[: len(text) - len(text.lstrip())], text[len(text.rstrip()) :]

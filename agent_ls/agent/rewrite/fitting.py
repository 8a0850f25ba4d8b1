"""Fits the model's code into the range. It blocks.

A model may drop the indentation, use another kind, or repeat what surrounds the range. Each way of reading its code is
tried, and the one wins that parses and keeps most of the old lines.
"""

from collections.abc import Iterator

from agent_ls.agent.rewrite.indentation import indentation_of, margin_of, shifted, step_of, with_step, written_lines
from agent_ls.agent.rewrite.selection import Selection
from agent_ls.code.syntax import syntax_errors

_MOST_REPEATED_LINES = 200


def fitted(selection: Selection, code: str) -> str:
    """Gives the text that takes the place of the range."""
    code = code.strip("\n").rstrip() if code.strip() else ""
    if not code:
        return ""
    readings = [text for each in _without_surroundings(selection, code) for text in _placed(selection, each)]
    old_margin = margin_of(selection.start_of_line + selection.text)
    old_lines = set(written_lines(selection.start_of_line + selection.text)) if selection.text else set()

    def oddness(text: str) -> tuple[bool, int]:
        new = selection.start_of_line + text
        is_shifted = bool(old_lines) and margin_of(new) != old_margin
        return is_shifted, -len(old_lines.intersection(written_lines(new)))

    readings = sorted(dict.fromkeys(readings), key=oddness)
    if readings[0] == selection.text and len(margin_of(code)) > len(old_margin):
        readings.insert(0, _in_its_lines(selection, code))  # Then the indentation was the point.
    return next((text for text in readings if not brings_syntax_errors(selection, text)), readings[0])


def brings_syntax_errors(selection: Selection, text: str) -> bool:
    errors = syntax_errors(selection.path, selection.replaced_by(text))
    return bool(errors) and len(errors) > len(syntax_errors(selection.path, selection.whole))


def _without_surroundings(selection: Selection, code: str) -> Iterator[str]:
    """Gives the code without what it repeats from around the range, and then as it is."""
    lines, old = code.split("\n"), selection.text.strip().split("\n")
    above = selection.before.split("\n")[:-1]
    below = selection.after.split("\n")[0 if selection.text.endswith("\n") or not selection.start_of_line else 1 :]
    start = _repeated(lines, above, old)
    end = len(lines) - _repeated(lines[::-1], below[::-1], old[::-1])
    for first, last in dict.fromkeys([(start, end), (start, len(lines))]):
        inner = "\n".join(lines[first:last]).strip("\n")
        if not selection.starts_a_line and inner.lstrip().startswith(selection.start_of_line.lstrip()):
            inner = inner.lstrip().removeprefix(selection.start_of_line.lstrip())
            yield inner.removesuffix(selection.rest_of_line)
        if inner.strip():
            yield inner
    yield code


def _repeated(lines: list[str], earlier: list[str], old: list[str]) -> int:
    """Counts the lines at the start that only repeat the end of `earlier`."""
    wanted = [line.strip() for line in earlier[-_MOST_REPEATED_LINES:] if line.strip()]
    numbers = [number for number, line in enumerate(lines) if line.strip()]
    written = [lines[number].strip() for number in numbers]
    nearest = next((line for line in reversed(earlier) if line.strip()), "")
    starts_as_the_range = written[0] == old[0].strip()
    for count in range(min(len(wanted), len(written) - 1), 0, -1):
        # A closing brace may be the same by chance, unless it stands in the same column too.
        is_telling = any(map(str.isalnum, "".join(written[:count]))) or lines[numbers[count - 1]] == nearest
        if written[:count] == wanted[-count:] and is_telling and not starts_as_the_range:
            return numbers[count]
    return 0


def _placed(selection: Selection, code: str) -> Iterator[str]:
    """Gives the ways in which the code could stand in the range, the likeliest first."""
    for styled in _in_the_files_style(selection, code):
        margin, (first, _, rest) = margin_of(styled), styled.partition("\n")
        if not selection.starts_a_line:
            yield from _within_a_line(selection, styled)
            continue
        for wanted in _margins(selection, margin):
            yield _in_its_lines(selection, shifted(styled, margin, wanted))
            only_the_first_line_lost_it = rest and not indentation_of(first) and margin_of(rest).startswith(wanted)
            if only_the_first_line_lost_it:
                yield _in_its_lines(selection, wanted + styled)
        yield _in_its_lines(selection, styled)


def _in_the_files_style(selection: Selection, code: str) -> Iterator[str]:
    ours, theirs = step_of(selection.whole), step_of(code)
    if ours and not theirs and margin_of(code) and "\t" in ours + margin_of(code):
        theirs = "\t" if "\t" in margin_of(code) else " " * 4
    if ours and theirs and ours != theirs:
        yield with_step(code, theirs, ours)
    yield code


def _margins(selection: Selection, of_the_code: str) -> list[str]:
    if selection.text.strip():
        return [margin_of(selection.start_of_line + selection.text)]
    own_line = selection.start_of_line + selection.rest_of_line
    neighbours = [*written_lines(selection.after)[:1], *written_lines(selection.before)[-1:]]
    deeper = [indentation_of(line) + (step_of(selection.whole) or " " * 4) for line in neighbours[-1:]]
    return [indentation_of(own_line) if own_line else of_the_code, *map(indentation_of, neighbours), *deeper]


def _in_its_lines(selection: Selection, code: str) -> str:
    """The range may begin after the indentation, and may end with line ends or in front of other code."""
    old, start_of_line = selection.text, selection.start_of_line
    code = code.removeprefix(start_of_line) if code.startswith(start_of_line) else code.lstrip(" \t")
    if old.strip():
        blank_lines = old[: len(old) - len(old.lstrip())].rpartition("\n")
        return blank_lines[0] + blank_lines[1] + code + old[len(old.rstrip()) :]
    if selection.rest_of_line.strip():
        return f"{code}\n{start_of_line}"
    return code + ("\n" if old.endswith("\n") or not selection.after else "")


def _within_a_line(selection: Selection, code: str) -> Iterator[str]:
    old, margin = selection.text, indentation_of(selection.start_of_line)
    space_before, space_after = (
        (old[: len(old) - len(old.lstrip())], old[len(old.rstrip()) :]) if old.strip() else ("", "")
    )
    first, line_end, rest = code.partition("\n")
    is_absolute = not rest or (
        margin_of(rest).startswith(margin) and margin_of(rest) == margin_of(old.partition("\n")[2])
    )
    variants = (
        [rest, shifted(rest, "", margin)] if is_absolute else [shifted(rest, indentation_of(first), margin), rest]
    )
    for following in variants:
        yield space_before + first.lstrip() + line_end + following + space_after
    if not old and not selection.rest_of_line.strip():  # At the end of a line, the code may be meant for the next.
        for wanted in (margin, margin + (step_of(selection.whole) or " " * 4)):
            yield "\n" + shifted(code, margin_of(code), wanted)

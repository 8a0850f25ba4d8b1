"""Fits the model's code into the range. It blocks.

A model may drop the indentation, use another kind, or repeat what surrounds the range. Each way of reading its code is
tried, and the one wins that parses and keeps most of the old lines.
"""

from collections.abc import Iterator

from agent_ls.agent.rewrite.indentation import depth_of, indentation_of, margin_of, written_lines
from agent_ls.agent.rewrite.placing import in_its_lines, placements
from agent_ls.agent.rewrite.selection import Selection
from agent_ls.code.syntax import syntax_errors

_MOST_REPEATED_LINES = 200


def fitted(selection: Selection, code: str) -> str:
    """Gives the text that takes the place of the range."""
    code = code.strip("\n").rstrip() if code.strip() else ""
    if not code:
        return ""
    old = selection.start_of_line + selection.text if selection.text.strip() else ""
    old_lines = written_lines(old)

    def oddness(text: str) -> tuple[bool, int]:
        new = selection.start_of_line + text
        new_lines = written_lines(new)
        starts_in_line = not (old_lines and new_lines) or indentation_of(new_lines[0]) == indentation_of(old_lines[0])
        return not (starts_in_line or margin_of(new) == margin_of(old)), -len(set(old_lines) & set(new_lines))

    readings = [text for each in _without_surroundings(selection, code) for text in placements(selection, each)]
    readings = sorted(dict.fromkeys(readings), key=oddness)
    if readings[0] == selection.text and len(margin_of(code)) > len(margin_of(old)):
        readings.insert(0, in_its_lines(selection, code))  # Then the indentation was the point.
    return next((text for text in readings if not brings_syntax_errors(selection, text)), readings[0])


def brings_syntax_errors(selection: Selection, text: str) -> bool:
    errors = syntax_errors(selection.path, selection.replaced_by(text))
    return bool(errors) and len(errors) > len(syntax_errors(selection.path, selection.whole))


def _without_surroundings(selection: Selection, code: str) -> Iterator[str]:
    """Gives the code without what it repeats from around the range, and then as it is."""
    lines, old = code.split("\n"), written_lines(selection.start_of_line + selection.text)
    above = written_lines(selection.before.removesuffix(selection.start_of_line))
    below = written_lines(selection.after.removeprefix(selection.rest_of_line))
    start = _repeated(lines, above, old)
    end = len(lines) - _repeated(lines[::-1], below[::-1], old[::-1])
    head, tail = selection.start_of_line.lstrip(), selection.rest_of_line.rstrip()
    for first, last in dict.fromkeys([(start, end), (start, len(lines))]):
        inner = "\n".join(lines[first:last]).strip("\n")
        if head and inner.lstrip().startswith(head):
            yield inner.lstrip().removeprefix(head).removesuffix(tail)
        elif not head and tail and inner.endswith(tail) and inner.strip() != tail.strip():
            yield inner.removesuffix(tail)
        if inner.strip():
            yield inner
    yield code


def _repeated(lines: list[str], earlier: list[str], old: list[str]) -> int:
    """Counts the lines at the start that only repeat the end of `earlier`, and stand where they do there."""
    numbers = [number for number, line in enumerate(lines) if line.strip()]
    written = [lines[number] for number in numbers]
    if old and written[0].strip() == old[0].strip():
        return 0
    for count in range(min(len(earlier), len(written) - 1, _MOST_REPEATED_LINES), 0, -1):
        is_the_same = list(map(str.strip, written[:count])) == list(map(str.strip, earlier[-count:]))
        shift = depth_of(earlier[-1]) - depth_of(written[count - 1])
        is_in_place = shift >= 0 and (not old or depth_of(old[0]) - depth_of(written[count]) == shift or count > 1)
        if is_the_same and is_in_place:
            return numbers[count]
    return 0

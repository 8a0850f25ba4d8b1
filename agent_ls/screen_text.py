"""Reads a program's output as a terminal would have shown it."""

import re

MAX_LINE_LENGTH = 1000

_ERASE_LINE = re.compile(r"\x1b\[2K|(?<=\r)\x1b\[0?K")
_COLUMN_ONE = re.compile(r"\x1b\[[01]?G")
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]P_^][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~])")
_CONTROL = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f]")


def screen_text(output: str) -> str:
    # A form feed stands for "erase the line" from here on.
    output = _ERASE_LINE.sub("\f", _COLUMN_ONE.sub("\r", output.replace("\f", "")))
    return "\n".join(map(_screen_line, _ESCAPE.sub("", output).split("\n"))).rstrip()


def _screen_line(line: str) -> str:
    line = line.rstrip("\r")
    if len(line) <= MAX_LINE_LENGTH and line.isprintable():  # Most lines are, and there may be 100,000.
        return line
    shown, column = "", 0
    for piece in re.split(r"([\r\b\f])", line):
        if piece == "\r":
            column = 0
        elif piece == "\b":
            column = max(0, column - 1)
        elif piece == "\f":
            shown, column = "", 0
        elif piece := _CONTROL.sub("", piece):
            shown, column = shown[:column] + piece + shown[column + len(piece) :], column + len(piece)
    omitted = len(shown) - MAX_LINE_LENGTH
    return f"{shown[:MAX_LINE_LENGTH]} [{omitted:,} more characters]" if omitted > 0 else shown

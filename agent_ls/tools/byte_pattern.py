"""Turns a pattern for text into a looser one for raw bytes, in ripgrep's syntax.

Every file in which the first matches, whatever its encoding and line ends, matches the second.
"""

import re

_BEYOND_ASCII = r"[\x80-\xff].{0,3}"
"""One character in any encoding that extends ASCII. Its later bytes may look like ASCII."""
_MAYBE_WIDE = r"\x00|\xff\xfe|\xfe\xff"
"""UTF-16 and UTF-32 cannot be judged by their bytes."""
_FOLDED_FROM_BEYOND_ASCII = frozenset("iksIKS")
"""Without case, these also stand for the likes of the Kelvin sign."""
_TOKEN = re.compile(
    r"""(?P<open>\((?:\?:|\?P?<\w+>|(?![?*])))
    |(?P<same>[)|])
    |(?P<repeat>[*+?]|\{\d+(?:,\d*)?\})[?+]?
    |(?P<place>[$^]|\\[bBAZ])(?![*+?{])
    |(?P<set>\.|\\[dDsSwWt]|\[\^?+(?:[^\[\]\\]|\\.)+\])
    |(?P<literal>\\[^0-9A-Za-z]|[^\\\[({$^]|\{(?![\d,deis]))""",
    re.VERBOSE,
)


def byte_pattern(pattern: str) -> str | None:
    """For a valid pattern that stays within a line. None if it uses more than the common syntax."""
    flags = "(?i)" if pattern.startswith("(?i)") else ""
    pieces, position = [], len(flags)
    while position < len(pattern):
        if not (token := _TOKEN.match(pattern, position)):
            return None
        pieces.append(_translated(token, flags))
        position = token.end()
    return f"(?-u){''.join(pieces)}|{_MAYBE_WIDE}"


def _translated(token: re.Match[str], flags: str) -> str:
    match token.lastgroup:
        case "open":
            return "(?:"
        case "same":
            return token[0]
        case "repeat":
            return token["repeat"]
        case "place":
            return ""
    character = token[0][-1]
    is_ascii = token.lastgroup == "literal" and character.isascii()
    return _one_character(flags + token[0], is_ascii and not (flags and character in _FOLDED_FROM_BEYOND_ASCII))


def _one_character(pattern: str, is_ascii: bool) -> str:
    """Our own engine says which characters it stands for, so that the two syntaxes cannot disagree."""
    import regex

    members = regex.findall(pattern, "".join(chr(code) for code in range(128) if chr(code) != "\n"))
    choices = ["[{}]".format("".join(f"\\x{ord(member):02x}" for member in members))] if members else []
    return f"(?:{'|'.join(choices if is_ascii and choices else [*choices, _BEYOND_ASCII])})"

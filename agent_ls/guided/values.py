"""Finds where a configured number is set. Shown the code that reads it, a model would hard-code the new one."""

import re
from collections import Counter
from collections.abc import Sequence

from agent_ls.guided.project import is_settings, whole_word
from agent_ls.guided.ranking import terms
from agent_ls.guided.request import Request
from agent_ls.guided.units import Unit

_NUMERIC_KEY = re.compile(r"""^[ \t]*+(?:export )?["']?([\w-]++)["']? *+[:=] *+["']?\d""", re.MULTILINE)
_SETS = re.compile(r"\b(?:set|change|make|update|bump|raise|increase|lower|reduce|should be|now|use|keep)\b", re.I)
_NEEDS_LOGIC = re.compile(
    r"\b(?:if|when|unless|add|return|print|show|round|check|mean|error|exit|function|method|decimal)s?\b|\w\(", re.I
)


def setting_read_by(reader: Unit, units: Sequence[Unit], request: Request) -> Unit | None:
    """The unit that sets what `reader` reads, if all that is asked for is another number there."""
    text = request.text
    if request.reports_a_bug or not re.search(r"\d", text) or _NEEDS_LOGIC.search(text):
        return None
    if not (request.follows_up or _SETS.search(text)):
        return None
    keys = [(key, unit) for unit in units if is_settings(unit.file) for key in _NUMERIC_KEY.findall(unit.text)]
    counts, said = Counter(key for key, _ in keys), set(terms(text))
    holders = {
        unit
        for key, unit in keys
        # A key that comes again is a field of some records.
        if counts[key] == 1 and _is_said(key, said) and whole_word(key).search(reader.text)
    }
    return holders.pop() if len(holders) == 1 else None


def _is_said(key: str, said: set[str]) -> bool:
    words = terms(re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", key))
    return bool(words) and said.issuperset(words)

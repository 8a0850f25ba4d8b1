"""Finds out how a model writes calls, by having its own template write some."""

import json
import re
from collections.abc import Iterator

from llguidance import LLMatcher, LLTokenizer

from agent_ls.models.dialects import DIALECTS, parser_for
from agent_ls.models.dialects import samples as sample
from agent_ls.models.dialects.base import Dialect, Schemas, first_json
from agent_ls.models.dialects.learned import Ending, LearnedJson, LearnedPairs
from agent_ls.models.dialects.samples import MARKER, Samples, text_between
from agent_ls.models.loose_json import Json
from agent_ls.protocol.events import ToolCall

_SCHEMAS: Schemas = {sample.NAME: sample.PARAMETERS}
_CODE = """if a:\n    print("x\\n", end="")\n    open('y', mode='w')\n"""
_AWKWARD = sample.ARGUMENTS | {sample.TEXT_KEY: _CODE, sample.OTHER_TEXT_KEY: "12"}
"""A format that is only nearly right misreads code, or a string of digits."""


def dialect_of(samples: Samples) -> Dialect | None:
    """Finds the first dialect that reads the template's own calls back unchanged, if there is one."""
    if not samples.call(sample.ARGUMENTS):
        return None
    plain = [(samples.call(arguments), arguments) for arguments in (sample.ARGUMENTS, {})]
    awkward = (samples.call(_AWKWARD), _AWKWARD)
    for dialect in (*DIALECTS.values(), *_learned(samples)):
        # Between plain quotes a model must escape its text, even where its template forgets to.
        is_quoting = isinstance(dialect, LearnedPairs) and dialect.is_text_escaped
        if all(_reads_back(dialect, *call) for call in (plain if is_quoting else [*plain, awkward])):
            return dialect
    return None


def _reads_back(dialect: Dialect, text: str, arguments: Json) -> bool:
    _, opened, rest = f" {text}".partition(dialect.opening)  # A sample is stripped, and an opening need not be.
    parser = parser_for(dialect, _SCHEMAS)
    parts = [*parser.feed(opened + rest), *parser.finish(cut_off=False)]
    calls = [(part.name, part.problem or part.arguments) for part in parts if isinstance(part, ToolCall)]
    return calls == [(sample.NAME, arguments)] and _fits_grammar(dialect, rest)


def _fits_grammar(dialect: Dialect, text: str) -> bool:
    """A grammar that the template's own call breaks would force the model into a format that it does not know."""
    if (grammar := dialect.grammar(_SCHEMAS, json.dumps)) is None:
        return True
    matcher = LLMatcher(LLTokenizer("byte"), grammar, log_level=0)
    data = list(text.encode())
    return matcher.consume_tokens(data[: matcher.validate_tokens(data)]) and matcher.is_accepting()


def _learned(samples: Samples) -> Iterator[Dialect]:
    """Yields each way in which the sample call could be meant."""
    reasoning = _reasoning_markers(samples)
    head, _, tail = samples.call(sample.ARGUMENTS).partition(sample.NAME)
    head = head.rpartition(reasoning[1])[2].lstrip()
    first_marker = re.match(MARKER, head)
    last_marker = re.search(rf"(?:{MARKER})\Z", tail)
    opening = first_marker[0] if first_marker else head.rstrip()
    if opening in samples.answer():  # Nothing would tell a call from an answer.
        return
    frame: Json = {
        "opening": opening,
        "closing": last_marker[0] if last_marker else None,
        "reasoning": reasoning,
        "before_name": head.removeprefix(opening),
    }
    yield from _with_json(samples, frame, tail)
    yield _with_pairs(samples, frame, tail)


def _with_json(samples: Samples, frame: Json, tail: str) -> Iterator[Dialect]:
    """`tail` is all that follows the name in the sample call."""
    for brace in re.finditer("{", tail):
        if first_json(tail[brace.start() :]) == sample.ARGUMENTS:
            _, end = json.JSONDecoder().raw_decode(tail, brace.start())
            ending = _ending(samples, frame, sample.ARGUMENTS, tail[:end])
            yield LearnedJson(**frame, after_name=tail[: brace.start()], ending=ending)


def _with_pairs(samples: Samples, frame: Json, tail: str) -> Dialect:
    number, text, last = (str(value) for value in sample.ARGUMENTS.values())
    between_pairs = text_between(tail, number, sample.TEXT_KEY)
    after_text = text_between(tail, text, sample.OTHER_TEXT_KEY).removesuffix(between_pairs)
    return LearnedPairs(
        **frame,
        after_name=tail.partition(sample.NUMBER_KEY)[0],
        ending=_ending(samples, frame, sample.ARGUMENTS, tail.partition(last)[0] + last + after_text),
        before_text=text_between(tail, sample.TEXT_KEY, text),
        after_text=after_text,
        before_other=text_between(tail, sample.NUMBER_KEY, number),
        between_pairs=between_pairs,
        ending_without_arguments=_ending(samples, frame, {}, ""),
    )


def _ending(samples: Samples, frame: Json, arguments: Json, written: str) -> Ending:
    """`written` is all from the name to where the ending starts."""
    alone = samples.call(arguments).partition(sample.NAME)[2].removesuffix(frame["closing"] or "")
    first_of_two = text_between(samples.call(arguments, arguments), sample.NAME, sample.NAME)
    return Ending(alone.removeprefix(written), first_of_two.removeprefix(written))


def _reasoning_markers(samples: Samples) -> tuple[str, str]:
    around = re.search(rf"({MARKER})\s*{sample.THOUGHT}\s*({MARKER})", samples.round_with_a_call())
    return (around[1], around[2]) if around else Dialect.reasoning

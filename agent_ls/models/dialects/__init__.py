"""A dialect is one of the ways in which models write tool calls into their text."""

import re

from agent_ls.models.dialects.base import Dialect, Schemas
from agent_ls.models.dialects.gemma import Gemma
from agent_ls.models.dialects.json_calls import Harmony, Hermes, Llama3, Mistral, MistralList
from agent_ls.models.dialects.qwen_xml import QwenXml
from agent_ls.models.dialects.reply_parser import HarmonyParser, ReplyParser

DIALECTS: dict[str, Dialect] = {
    type(dialect).__name__: dialect
    for dialect in (Harmony(), Gemma(), Mistral(), MistralList(), QwenXml(), Llama3(), Hermes())
}
_NAMES = {
    r"hermes": "Hermes",
    r"qwen3(?:-coder|\.\d)": "QwenXml",
    r"stral": "Mistral",
    r"llama-?3": "Llama3",
    r"gemma-?4": "Gemma",
}


def parser_for(dialect: Dialect, schemas: Schemas, *, thinking: bool = False) -> ReplyParser:
    kind = HarmonyParser if isinstance(dialect, Harmony) else ReplyParser
    return kind(dialect, schemas, thinking=thinking)


def dialect_by_name(model: str) -> Dialect:
    """Guesses the dialect of a model whose server does not show its template."""
    names = (name for pattern, name in _NAMES.items() if re.search(pattern, model, re.IGNORECASE))
    return DIALECTS[next(names, "Hermes")]

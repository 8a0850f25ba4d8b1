"""Runs a model's chat template in a sandbox, the way its makers' library runs it."""

import json
import re
from datetime import datetime
from typing import Any, NoReturn

from jinja2 import TemplateError, meta, nodes
from jinja2.ext import loopcontrols
from jinja2.sandbox import ImmutableSandboxedEnvironment

from agent_ls.models.loose_json import Json


class JinjaTemplate:
    """A template is foreign code: compiling or filling it may raise anything."""

    def __init__(self, source: str, bos: str = "", eos: str = "") -> None:
        environment = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols])
        environment.filters["tojson"] = to_json
        # The date is fixed, because a prompt that changes has to be read again.
        environment.globals |= {"raise_exception": _raise, "strftime_now": datetime.now().strftime}
        environment.globals |= {"bos_token": bos, "eos_token": eos}
        tree = environment.parse(_without_generation_tags(source))
        self.variables = meta.find_undeclared_variables(tree)
        self.switches = _switches_in(tree)
        self._template = environment.from_string(tree)

    def fill(self, messages: list[Json], *, add_generation_prompt: bool = True, **variables: Any) -> str:
        return self._template.render(messages=messages, add_generation_prompt=add_generation_prompt, **variables)

    def try_to_fill(self, messages: list[Json], **variables: Any) -> str:
        """The result is empty if the template refuses."""
        try:
            return self.fill(messages, **variables)
        except Exception:
            return ""


def to_json(value: object, indent: int | None = None, **options: Any) -> str:
    """Jinja's own filter escapes HTML and sorts keys, which is not what models were trained on."""
    options |= {"ensure_ascii": False, "default": list}  # Jinja's own filters give generators.
    return json.dumps(value, indent=indent, **options)


def _switches_in(tree: nodes.Template) -> set[str]:
    """Finds words such as `/think`, which the template looks for in the messages. A path may hold one by chance."""
    tested = (test.expr for test in tree.find_all(nodes.Compare) if test.ops[0].op in ("in", "notin"))
    words = (each.value for each in tested if isinstance(each, nodes.Const))
    return {word for word in words if isinstance(word, str) and re.fullmatch(r"/\w+", word)}


def _without_generation_tags(source: str) -> str:
    """These tags only mark text for training. Another block takes their place, so that white space is trimmed alike."""
    source = re.sub(r"({%[-+]?\s*)generation(\s*[-+]?%})", r"\1if true\2", source)
    return re.sub(r"({%[-+]?\s*)endgeneration(\s*[-+]?%})", r"\1endif\2", source)


def _raise(message: str) -> NoReturn:
    raise TemplateError(message)

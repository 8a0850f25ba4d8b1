"""A brief as Markdown with YAML front matter. People write these by hand, so reading is lenient."""

import difflib
import re
from dataclasses import dataclass, field
from typing import Any

import yaml

from agent_ls.errors import UsageError
from agent_ls.settings import SLUG
from agent_ls.workflows.brief import GRANTABLE, Brief, grantable
from agent_ls.workspace.text import normalise

VERSION = 1
MAX_CHARACTERS = 1_000_000
_SECTIONS = ("objective", "deliverables", "constraints", "conversation")
_KEYS = ("version", "project", "mode", "authorized_costs", "learned_profile", "conversation_id")
_HEADING_LINE = (
    rf"[^\S\n]*#{{1,6}}[^\S\n]*({'|'.join(name.removesuffix('s') for name in _SECTIONS)})s?[^\S\n]*:?[ \t#]*$"
)
_FENCE = re.compile(r"^(?=```)", re.MULTILINE)
_FENCED_OR_HEADING = re.compile(rf"^```.*\n(?s:.*?)^```.*|^{_HEADING_LINE}", re.IGNORECASE | re.MULTILINE)
_LOOKS_LIKE_ONE = re.compile(rf"^(?=\\*{_HEADING_LINE}|\\+```)", re.IGNORECASE | re.MULTILINE)
_ESCAPED = re.compile(rf"^\\(?=\\*(?:{_HEADING_LINE}|```))", re.IGNORECASE | re.MULTILINE)
_QUOTED = re.compile(r"^> ?(.*\n?)", re.MULTILINE)
_RULE = re.compile(r"^[^\S\n]*(?:-{3,}|\.{3})[^\S\n]*$\n?", re.MULTILINE)
_AS_TYPED = str.maketrans({"\t": "  ", "\xa0": " ", "“": '"', "”": '"', "‘": "'", "’": "'"})


def render(brief: Brief) -> str:
    values = (VERSION, brief.project, "manual", list(brief.authorized), brief.learned_profile, brief.conversation_id)
    front = yaml.safe_dump(dict(zip(_KEYS, values, strict=True)), sort_keys=False, default_flow_style=None)
    quoted = "\n".join(f"> {line}".rstrip() for line in normalise(brief.conversation).split("\n") if brief.conversation)
    bodies = map(_escaped, (brief.objective, brief.deliverables, brief.constraints))
    sections = (
        f"\n## {name.title()}\n\n{body}".rstrip() for name, body in zip(_SECTIONS, (*bodies, quoted), strict=True)
    )
    return f"---\n{front}---\n" + "\n".join(sections) + "\n"


def parse(text: str, name: str) -> tuple[Brief, list[str]]:
    """Gives the brief, with a warning for each thing in it that has no effect."""
    reader = _Reader(name)
    return reader.read(normalise(text).removeprefix("\ufeff")), reader.warnings


def _escaped(text: str) -> str:
    """So that nothing in it is read as a heading, or opens a fence that hides the next one."""
    text = _LOOKS_LIKE_ONE.sub(r"\\", normalise(text))
    return _FENCE.sub(r"\\", text) if len(_FENCE.findall(text)) % 2 else text


def _opens_front_matter(text: str, rule: re.Match[str]) -> bool:
    """A title may stand above it."""
    above, below = text[: rule.start()].strip(), text[rule.end() :]
    return not above or bool(re.fullmatch("#.*", above) and below.lstrip().lower().startswith(_KEYS))


def _sections(text: str) -> dict[str, str]:
    """Nothing is dropped: text belongs to the heading of ours before it, and else to the objective."""
    bodies, section, start = dict.fromkeys(_SECTIONS, ""), "objective", 0
    for heading in (*(match for match in _FENCED_OR_HEADING.finditer(text) if match[1]), None):
        bodies[section] = f"{bodies[section].rstrip()}\n{text[start : heading.start() if heading else None]}"
        if heading:
            section = next((each for each in _SECTIONS if each.startswith(heading[1].lower())), "objective")
            start = heading.end()
    talk = bodies.pop("conversation")
    bodies["objective"] = f"{bodies['objective'].rstrip()}\n\n{_QUOTED.sub('', talk).strip()}"
    texts = {name: _ESCAPED.sub("", body).strip() for name, body in bodies.items()}
    return texts | {"conversation": "".join(_QUOTED.findall(talk)).strip()}


@dataclass
class _Reader:
    name: str
    warnings: list[str] = field(default_factory=list)
    fields: dict[str, Any] = field(default_factory=dict)

    def read(self, text: str) -> Brief:
        if len(text) > MAX_CHARACTERS:
            raise UsageError(f"{self.name} has more than {MAX_CHARACTERS:,} characters, which is too long for a brief.")
        start, title = 0, ""
        if (opening := _RULE.search(text)) and _opens_front_matter(text, opening):
            title = text[: opening.start()]
            line = title.count("\n") + 1
            if not (closing := _RULE.search(text, opening.end())):
                raise self._error(line, "the front matter that starts here has no closing line of ---")
            self._front_matter(text[opening.end() : closing.start()], line + 1)
            start = closing.end()
        self.fields |= _sections(title + text[start:])
        if not self.fields["objective"]:
            raise self._error(text.count("\n", 0, start) + 1, "there is no objective. Write what is to be done here")
        return Brief(**self.fields)

    def _front_matter(self, text: str, first_line: int) -> None:
        text = re.sub(r"(?m)^ ?([A-Za-z][\w -]*?) *:(?=\S)", r"\1: ", text.translate(_AS_TYPED))
        text = re.sub(r"(?m)^ +(?=[A-Za-z][\w -]*:)", "", text)  # Nothing in it nests.
        try:
            top = yaml.compose(text, yaml.SafeLoader)  # Nodes, because they know their lines.
        except (yaml.YAMLError, RecursionError) as error:
            mark = getattr(error, "context_mark", None) or getattr(error, "problem_mark", None)
            line = mark.line if mark else text.count("\n", 0, getattr(error, "position", 0))
            problem = getattr(error, "problem", None) or getattr(error, "reason", "it nests too deeply")
            raise self._error(first_line + line, f"this is not valid YAML ({problem})") from error
        if top is not None and not isinstance(top, yaml.MappingNode):
            raise self._error(first_line, "the front matter must be lines of `name: value`")
        for key, node in top.value if top else ():
            line = first_line + key.start_mark.line
            items = node.value if isinstance(node, yaml.SequenceNode) else [node]
            if not all(isinstance(each, yaml.ScalarNode) for each in (key, *items)):
                raise self._error(line, "a value must be a word, or a list of words")
            words = [each.value.strip() for each in items if not each.tag.endswith(":null") and each.value.strip()]
            self._setting(re.sub(r"[ -]+", "_", key.value.lower()).replace("authoris", "authoriz"), words, line)

    def _setting(self, key: str, words: list[str], line: int) -> None:
        word = " ".join(words)
        if key not in _KEYS:
            close = "".join(f" Did you mean {each}?" for each in difflib.get_close_matches(key, _KEYS, n=1))
            self.warnings.append(self._at(line, f"{key} means nothing in a brief.{close}"))
        elif key == "version" and word not in ("", str(VERSION), f"{VERSION}.0"):
            raise self._error(line, f"this agent-ls reads version {VERSION} of briefs, and not {word}")
        elif key == "project" and word and not re.fullmatch(SLUG, word):
            self.warnings.append(self._at(line, f"{word!r} cannot be the name of a project, so it is ignored."))
        elif key == "mode" and word.lower() not in ("", "manual"):
            self.warnings.append(self._at(line, f"a brief always runs in manual mode, and not in {word}."))
        elif key == "authorized_costs":
            self._authorized(word, line)
        elif key not in ("version", "mode"):
            self.fields[key] = word or None

    def _authorized(self, text: str, line: int) -> None:
        wished = re.findall(r"(?i)filesystem[ _-]+\w+|[^\s,;]+", text)
        beyond = [each for each in wished if re.sub(r"[ _-]+", "_", each.lower()) not in (*GRANTABLE, "none")]
        if len(wished) > 1 and {"no", "not", "except", "without"}.intersection(map(str.lower, beyond)):
            raise self._error(line, "list only what is authorized")
        self.fields["authorized"] = tuple(map(str, grantable(wished)))
        if beyond:
            refusal = f"a brief cannot grant {', '.join(beyond)}. That takes --allow, or your answer."
            self.warnings.append(self._at(line, refusal))

    def _at(self, line: int, text: str) -> str:
        return f"{self.name}, line {line}: {text}"

    def _error(self, line: int, problem: str) -> UsageError:
        return UsageError(self._at(line, f"{problem}."))

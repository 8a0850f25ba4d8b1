"""Reads what a request orders done to whole files. The model only tells a request's topic: to it, "don't delete
a.txt" and "delete a line of a.txt" are deletions too."""

import re
from dataclasses import dataclass

from agent_ls.guided.project import Project
from agent_ls.guided.request import Request

FILES = r"§\d++(?:(?:,? and |, | )§\d++)*+"
"""For the patterns that are matched against `Orders.text`: a list of files."""
START = r"^(?:(?:oops|no|ok|now|wait|actually|please|can you|could you)\W++)*+"
END = r"(?:,? please)?[.!?]?$"
"""With `START`, for a request that says one thing and no more."""
_PROHIBITION = re.compile(
    r"(?:n['’]?t|\bnot|\bnever|\bwithout|\bno need to) (?:\w++ ){0,2}?(?:delet|remov|drop|renam|mov|cop)(?:e|y|ing)?\b"
    r".*?(?=[,.;!?](?:\s|$)| but |$)",
    re.IGNORECASE | re.MULTILINE,
)
_MUSING = (
    r"(?:^|[.,;:!?]\s++)(?:(?:so|and|but) )?(?:(?:should|shall) (?:i|we)|(?:can|could|may) i|do (?:i|we)|did you"
    r"|(?:is|are|would|will) (?:it|this|that|there|anything|§\d++)|what (?:would|will|happens|breaks|if)"
    r"|(?:why|how) (?:do|did|can|would|should)|can §\d++"
    r"|i(?: wonder|['’]m (?:wondering|thinking)))\b(?! (?:be )?possible| (?:get|ask) you)"
)
_AN_ORDER = r"\b(?:delete|remove|drop|rid of|rename|move)\b"
_IF = (
    r"(?<!even )(?<!care )(?<!matter )\b(?:if|unless|provided|as long as) "
    r"(?!you|needed|necessary|possible|present|any\b|it exists|(?:it|that)(?:['’]| i)s (?:there|ok))"
)
_THE_OBJECT = rf"(?:{FILES}|(?! and )[^.,;§]|\.\w){{0,200}}?"
_CONDITION = (
    rf"(?:^|[.!?] ){_IF}([^,;]{{0,200}}?),? (?:\w++ ){{0,2}}{_AN_ORDER}"
    rf"|^(?:(?!{_AN_ORDER}).)*+{_AN_ORDER}{_THE_OBJECT}(?:,(?: but)?(?: only)?)? {_IF}([^,;]*)"
)
"""On the order itself, and not on a later part such as "and fix the README if it has a link"."""


@dataclass(frozen=True)
class Orders:
    text: str
    """The request without what it forbids, and with §0, §1 and so on for the files that it names."""
    files: list[str]
    forbids: bool

    @classmethod
    def of(cls, request: Request) -> "Orders":
        text = request.text.replace("§", "")
        mentions = Project(dict.fromkeys(request.named, "")).mentions(text)
        for number, (span, _) in reversed(list(enumerate(mentions))):
            text = f"{text[: span.start]}§{number}{text[span.stop :]}"
        text, prohibitions = _PROHIBITION.subn("", re.sub(r"""[`"“”]|'(?=§)|(?<=\d)'(?!s\b)""", "", text))
        return cls(text.strip(), [name for _, name in mentions], bool(prohibitions))

    def says(self, pattern: str) -> re.Match[str] | None:
        return re.search(pattern, self.text, re.IGNORECASE)

    @property
    def only_wonders(self) -> bool:
        """As "should I delete a.txt?" does, unlike "can you delete a.txt?"."""
        musing = self.says(_MUSING)
        sentences_before = re.split(r"[.!?] ", self.text[: musing.start()]) if musing else []
        return bool(musing) and not any(re.match(START + _AN_ORDER, each, re.IGNORECASE) for each in sentences_before)

    @property
    def condition(self) -> str | None:
        return found[1] or found[2] if (found := self.says(_CONDITION)) else None

    def files_in(self, pattern: str) -> list[str]:
        """The files that stand in any match of the pattern."""
        matches = (match[0] for match in re.finditer(pattern, self.text, re.IGNORECASE))
        return list(dict.fromkeys(self.files[int(number)] for number in re.findall(r"§(\d+)", " ".join(matches))))

"""A brief: what to do, and what may be done unasked. Plans are compiled into one."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from agent_ls.agent.plain_words import in_general
from agent_ls.permissions.ledger import Rule
from agent_ls.permissions.needs import Category
from agent_ls.ports import model_and_place
from agent_ls.sessions.runtime import Runtime
from agent_ls.wording import one_line

GRANTABLE = (Category.FILESYSTEM_READ, Category.FILESYSTEM_WRITE)


def grantable(wished: Iterable[str]) -> tuple[Category, ...]:
    """This is the one place that decides what a plan or brief grants. Reading never asks anyway."""
    words = {re.sub(r"[\s_-]+", "_", word.strip().lower()) for word in wished}
    return tuple(category for category in GRANTABLE if category in words or category == Category.FILESYSTEM_READ)


@dataclass(frozen=True)
class Brief:
    objective: str
    deliverables: str = ""
    constraints: str = ""
    authorized: tuple[str, ...] = ()
    project: str | None = None
    learned_profile: str | None = None
    conversation_id: str | None = None
    conversation: str = ""

    @property
    def grants(self) -> list[Rule]:
        return [Rule(id="brief", effect="allow", scope="session", categories=[c]) for c in grantable(self.authorized)]

    @property
    def request(self) -> str:
        """Gives the user's own words."""
        return "\n\n".join(filter(None, (self.objective, self.constraints)))


def compile_plan(request: str, wishes: Sequence[str], steps: Sequence[str], categories: Iterable[str]) -> Brief:
    """Compiling has no model, clock or chance in it. `wishes` are what the user added while planning."""
    return Brief(
        objective=request,
        deliverables="\n".join(f"{number}. {flattened(step)}" for number, step in enumerate(steps, 1)),
        constraints="\n".join(f"- {wish}" for wish in wishes),
        authorized=tuple(map(str, grantable(categories))),
    )


def flattened(text: str) -> str:
    """Puts a model's text on one line, where it cannot pass for a heading of ours."""
    return re.sub(r"^(?:\d+[.)]|[-*]) ", "", one_line(text, len(text)))


def authorization(brief: Brief, runtime: Runtime, emphasis: str = "") -> list[str]:
    """Says what a run may do unasked. The user's standing answers hold in a run too, so they must not go unsaid."""
    if program := runtime.settings.exec_binary:
        caveat = "It acts outside agent-ls's permissions, so I will ask you before I start it."
        return [f"{emphasis}Authorized:{emphasis} whatever {program} does. {caveat}"]
    rules = [rule for rule in runtime.gate.ledger.rules() if rule.effect == "allow"]
    granted = {*grantable(brief.authorized), *(each for rule in rules if not rule.tool for each in rule.categories)}
    if not runtime.toolbox.has_shell:  # A grant is no use without a tool for it.
        usable = {tool.category for tool in runtime.toolbox.tools.values()}
        granted &= {Category.SECRET_FILE, Category.GIT_INTERNALS, Category.LANGUAGE_SERVER, *usable}
    exceptions = " and ".join(dict.fromkeys(rule.subject for rule in rules if rule.tool))
    allowed = in_general(each for each in Category if each in granted)
    forbidden = in_general(each for each in Category if each not in granted) or "nothing"
    but = f", except for {exceptions}, which you have allowed for good" if exceptions else ""
    sentences = [
        f"{emphasis}Authorized:{emphasis} {allowed}.",
        f"{emphasis}Not authorized:{emphasis} {forbidden}.",
        f"I will ask you before I do anything that is not authorized{but}.",
    ]
    model = runtime.exec_models.current
    if model and runtime.exec_models is not runtime.models:
        sentences.append(f"The work is done by {model_and_place(model.info.name, model.info.location)}.")
    return sentences

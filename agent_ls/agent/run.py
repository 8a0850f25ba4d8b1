"""Everything that the loop is given. A turn, a plan's execution and a loop's step differ only in these values."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from agent_ls.agent import context
from agent_ls.agent.confinement import Confinement
from agent_ls.agent.conversation import Conversation
from agent_ls.agent.driver import Driver
from agent_ls.agent.history import History
from agent_ls.agent.hooks import Hooks
from agent_ls.agent.system_prompt import SystemPrompt
from agent_ls.agent.turn import Turn
from agent_ls.code.code import Code, CodeServices
from agent_ls.code.servers.pool import Leave
from agent_ls.models.selection import ModelSelection
from agent_ls.permissions.gate import Gate, Verdict, modes_beyond
from agent_ls.permissions.ledger import Rule
from agent_ls.permissions.needs import Need
from agent_ls.ports import Decoder, Model
from agent_ls.protocol.base import Mode
from agent_ls.store.scratch import Scratch
from agent_ls.tools import offered
from agent_ls.tools.base import Outcome, Tool
from agent_ls.tools.shell import Shell
from agent_ls.workspace.secrets import Secrets
from agent_ls.workspace.workspace import Workspace


class MemoryLimits(NamedTuple):
    compact_at: float
    """The history is shortened when it fills this share of the model's window."""
    most_tokens: int | None
    summarises: bool
    """Old turns are summarised if this is set, and dropped if it is not."""


@dataclass(frozen=True)
class Run:
    turn: Turn
    """Events and questions go to the turn, and it says when the user wants to stop."""
    conversation: Conversation

    models: ModelSelection
    start_driver: Callable[["Run"], Awaitable[Driver]]
    system: SystemPrompt
    tools: Mapping[str, type[Tool]]
    requested_tools: Collection[str]
    """The user has asked for these by name, so that any model is told of them."""
    max_steps: int
    memory: MemoryLimits

    workspace: Workspace
    shell: Shell
    confinement: Confinement
    secrets: Secrets
    code_services: CodeServices

    scratch: Scratch
    gate: Gate
    hooks: Hooks
    mode: Callable[[], Mode]
    """The mode is read at each call, because the user may change it meanwhile."""
    delegate: Callable[["Run", str, Callable[[str], None]], Awaitable[Outcome]]
    """This gives a task to a subagent, which shows its progress through the last argument."""
    take_steering: Callable[["Run"], Awaitable[bool]] | None
    """This puts the messages that wait for the next step into the history, and says whether there were any."""
    plan_grants: Sequence[Rule] | None = None
    """A run that carries out a plan or a brief has its grants here, even if there are none."""
    has_its_own_mode: bool = False

    def held_in(self, mode: Mode) -> "Run":
        """Gives a run that stays in this mode, whichever the user switches to."""
        return replace(self, mode=lambda: mode, has_its_own_mode=True)

    @property
    def history(self) -> History:
        return self.conversation.history

    @property
    def follows_a_plan(self) -> bool:
        return self.plan_grants is not None

    @property
    def output_limit(self) -> int:
        return context.output_limit(self.models.window)

    @property
    def offered_tools(self) -> Mapping[str, type[Tool]]:
        return offered(self.tools, self.models.current, self.requested_tools)

    @property
    def fixed_tokens(self) -> int:
        return context.fixed_tokens(self.system.text(self.models), self.offered_tools)

    async def model(self) -> Model:
        """Gives the model, which is chosen and loaded first if need be."""
        model = await self.models.ready(self.turn.report, self.turn.ask, self.turn.warn)
        self.turn.report(None)
        return model

    def code(self, leave: Leave | None = None) -> Code:
        """Without `leave`, no language server is started."""
        return Code(self.code_services, self.workspace, leave)

    @property
    def judging_decoder(self) -> Decoder | None:
        """A small model's calls are scored against the user's words, where its decoder can give such a score."""
        model = self.models.current
        return model.decoder if model and model.info.is_small and not model.info.is_tiny else None

    @property
    def guards_files(self) -> bool:
        """A small model may take "delete the print" for deleting the file. Without a score, only the user can tell."""
        judge = self.judging_decoder
        return self.models.is_small and not (judge and judge.is_calibrated)

    def judge(self, needs: list[Need], mode: Mode | None = None) -> Verdict:
        return self.gate.judge(needs, mode or self.mode(), self.plan_grants or (), guards_files=self.guards_files)

    def modes_covering(self, needs: list[Need]) -> list[Mode]:
        """Gives the modes to which the user could switch, so as not to be asked about these needs."""
        further = [] if self.has_its_own_mode else modes_beyond(self.mode())
        verdicts = {mode: self.judge(needs, mode) for mode in further}
        return [mode for mode, verdict in verdicts.items() if not (verdict.to_ask or verdict.granted_by)]

    def warn_of_instructions(self) -> None:
        for warning in self.system.new_warnings(self.models):
            self.turn.warn(warning)

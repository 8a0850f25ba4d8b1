"""Makes the `Run` of an ordinary turn. A workflow changes it with `dataclasses.replace`."""

from types import MappingProxyType

from agent_ls.agent.hooks import Hooks
from agent_ls.agent.run import MemoryLimits, Run
from agent_ls.agent.turn import Turn
from agent_ls.sessions.delegating import delegate
from agent_ls.sessions.session import Session
from agent_ls.sessions.styles import StyleChoice


def new_run(session: Session, turn: Turn) -> Run:
    """Gives a run at once. It does not start the MCP servers, but has whatever tools they offer at each step."""
    runtime, settings = session.runtime, session.runtime.settings
    return Run(
        turn=turn,
        conversation=session.conversation,
        models=runtime.models,
        start_driver=StyleChoice(settings.style, may_leave_guided=True).start,
        system=session.system,
        tools=MappingProxyType(runtime.toolbox.tools),
        requested_tools=settings.tool,
        max_steps=settings.max_steps,
        memory=MemoryLimits(settings.compact_at, settings.memory_tokens, settings.memory_mode == "summary"),
        workspace=turn.workspace,
        shell=session.shell,
        confinement=runtime.confinement,
        secrets=runtime.secrets,
        code_services=runtime.code_services,
        scratch=runtime.scratch,
        gate=runtime.gate,
        hooks=Hooks(runtime.hooks, runtime.shell, turn, session.conversation.id),
        delegate=delegate,
        take_steering=session.turns.waiting.deliver,
        mode=lambda: session.mode,
    )


async def run_with_all_tools(session: Session, turn: Turn) -> Run:
    # A command that runs beside a turn must not ask, because that turn may be asking too.
    await session.runtime.mcp.prepare(turn, may_ask=turn is session.turns.running)
    return new_run(session, turn)

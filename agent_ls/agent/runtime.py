"""What all conversations of a process share."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from agent_ls.agent.conversation import Conversation
from agent_ls.agent.outside_tools import OutsideTools
from agent_ls.errors import UsageError
from agent_ls.models.selection import ModelSelection
from agent_ls.permissions.gate import Gate
from agent_ls.permissions.ledger import Ledger, ProjectRules, Rule
from agent_ls.ports import Editor, EditorFiles
from agent_ls.providers import KEY_VARIABLES
from agent_ls.sandbox.sandbox import Sandbox
from agent_ls.settings import Settings, read_user_text
from agent_ls.store.documents import DocumentFile
from agent_ls.store.home import Home, project_slug
from agent_ls.store.memory import Memory
from agent_ls.store.scratch import Scratch
from agent_ls.store.sessions import SessionStore
from agent_ls.store.transcripts import TranscriptFile
from agent_ls.tools import toolset
from agent_ls.tools.base import Tool
from agent_ls.tools.shell import Shell
from agent_ls.workspace.roots import Roots
from agent_ls.workspace.secrets import Secrets
from agent_ls.workspace.workspace import Workspace

if TYPE_CHECKING:
    from agent_ls.agent.session import Session


class Runtime:
    def __init__(
        self, settings: Settings, home: Home, folders: Sequence[Path], editor: Editor | None, files: EditorFiles | None
    ) -> None:
        self.settings, self.home = settings, home
        self.scratch = Scratch()
        self.workspace = Workspace(self._roots(folders), editor=editor, files=files)
        root = self.workspace.roots.primary
        self.project = settings.project or project_slug(root)
        self.store = SessionStore(home.sessions, root)
        self.tools = toolset(
            changing=not settings.no_fs_write,
            shell=settings.allow_shell,
            extra=[*settings.tool, *["http_fetch"] * settings.allow_fetch],
        )
        key_variables = [*KEY_VARIABLES, settings.api_key_env or ""]
        self.shell = Shell(hidden_variables=key_variables)
        self.sandbox = Sandbox(self.scratch, self.workspace.roots)
        self.secrets = Secrets()
        for variable in key_variables:
            self.secrets.learn_key(variable, os.environ.get(variable, ""))
        self.secrets.learn_environment(os.environ)
        for server in settings.mcp_servers.values():
            self.secrets.learn_environment({**server.env, **server.headers})
        self.gate = Gate(Ledger(DocumentFile(home.project(self.project) / "grants.json", ProjectRules)))
        for category in dict.fromkeys(settings.allow):
            self.gate.ledger.add(Rule(effect="allow", scope="session", categories=[str(category)]))
        self.custom_system = settings.system
        if settings.system_file:
            self.custom_system = read_user_text(settings.system_file, "the system prompt").strip()
            if not self.custom_system:
                raise UsageError(f'The system prompt {settings.system_file} is empty. For none, give --system "".')
        self.transcript = TranscriptFile(settings.transcript) if settings.transcript else None
        self.models = ModelSelection(settings, home)
        for_execution = settings.for_execution()
        self.exec_models = ModelSelection(for_execution, home) if for_execution else self.models
        self.memory = Memory(home.project(self.project) / "memory.jsonl")
        self.outside_tools = OutsideTools(self)
        self.sessions: list[Session] = []

    def add_tool(self, tool: type[Tool]) -> None:
        if not re.fullmatch(r"[A-Za-z_][\w-]{0,63}", name := getattr(tool, "name", ""), re.ASCII) or name in self.tools:
            raise UsageError(f"A tool needs a name of its own, of letters, digits, _ and -, unlike {name!r}.")
        self.tools[name] = tool

    async def sandbox_problem(self) -> str | None:
        """Why commands are not confined, if they are not."""
        return "--no-sandbox was given" if self.settings.no_sandbox else await self.sandbox.problem()

    def refusal_without_sandbox(self, problem: str) -> str:
        flag = "--no-fs-write" if self.settings.no_fs_write else "--sandbox"
        return f"No command runs, because {flag} needs bubblewrap's sandbox, and {problem}."

    def open_conversation(self, conversation_id: str | None = None, *, fork: bool = False) -> Conversation:
        """A stored one, or without an id a new one."""
        save = not self.settings.no_save
        if conversation_id is None:
            return Conversation.new(self.store, self.scratch, save=save)
        return Conversation.resume(
            self.store, self.scratch, self.store.fork(conversation_id) if fork and save else conversation_id, save=save
        )

    def session_holding(self, conversation_id: str) -> "Session | None":
        return next((session for session in self.sessions if session.conversation.id == conversation_id), None)

    def find_conversation(self, wanted: str) -> str:
        """An open conversation counts even if it has not been stored."""
        return wanted if self.session_holding(wanted) else self.store.find(wanted)

    def set_folders(self, folders: Sequence[Path]) -> None:
        """A running turn keeps the roots that it started with."""
        self.workspace = replace(self.workspace, roots=self._roots(folders))

    async def close(self) -> None:
        while self.sessions:
            await self.sessions.pop().close()
        await self.outside_tools.close()
        await self.shell.close()
        await self.sandbox.close()
        self.scratch.close()
        for models in {self.models, self.exec_models}:
            await models.close()

    def _roots(self, folders: Sequence[Path]) -> Roots:
        folders = [self.settings.root] if self.settings.root else folders or [Path.cwd()]
        if not os.path.isdir(folders[0]):
            raise UsageError(f"The workspace {folders[0]} is not a folder.")
        private = (
            self.home.config,
            self.home.data,
            self.home.cache,
            self.home.settings_file.resolve(),
            self.scratch.path,
        )
        roots = Roots(tuple(dict.fromkeys(folder.resolve() for folder in folders)), private)
        if roots.is_private(roots.primary):
            raise UsageError(f"The workspace {roots.primary} lies inside agent-ls's stored state. Move AGENT_LS_HOME.")
        return roots

"""What all sessions of a process share."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from agent_ls.agent.confinement import Confinement
from agent_ls.agent.conversation import Conversation
from agent_ls.agent.instructions import Instructions
from agent_ls.agent.system_prompt import SystemPrompt
from agent_ls.code.code import CodeServices
from agent_ls.code.servers.pool import ServerPool
from agent_ls.errors import UsageError
from agent_ls.models.selection import ModelSelection
from agent_ls.permissions.gate import Gate
from agent_ls.permissions.ledger import Ledger, ProjectRules, Rule
from agent_ls.ports import Editor, EditorFiles
from agent_ls.providers import KEY_VARIABLES
from agent_ls.sandbox.sandbox import Sandbox
from agent_ls.sessions.mcp_servers import McpServers
from agent_ls.sessions.toolbox import Toolbox
from agent_ls.settings import Settings, read_user_text
from agent_ls.settings.hooks import load_hooks
from agent_ls.store.documents import DocumentFile
from agent_ls.store.home import Home, project_slug
from agent_ls.store.memory import Memory
from agent_ls.store.scratch import Scratch
from agent_ls.store.sessions import SessionStore
from agent_ls.store.transcripts import TranscriptFile
from agent_ls.tools import long_output
from agent_ls.tools.shell import Shell
from agent_ls.workspace.roots import Roots
from agent_ls.workspace.secrets import Secrets
from agent_ls.workspace.workspace import Workspace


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
        key_variables = [*KEY_VARIABLES, settings.api_key_env or ""]
        self.shell = Shell(hidden_variables=key_variables)
        self.confinement = Confinement(
            Sandbox(self.scratch, self.workspace.roots),
            is_off=settings.no_sandbox,
            is_for_every_command=settings.sandbox,
            is_read_only=settings.no_fs_write,
        )
        self.code_services = CodeServices(ServerPool(self.shell.environment), self.scratch)
        self.secrets = _known_secrets(key_variables)
        self.gate = Gate(Ledger(DocumentFile(home.project(self.project) / "grants.json", ProjectRules)))
        for category in dict.fromkeys(settings.allow):
            self.gate.ledger.add(Rule(effect="allow", scope="session", categories=[str(category)]))
        self.hooks = load_hooks(home)
        self._custom_system = _custom_system(settings)
        self.transcript = TranscriptFile(settings.transcript) if settings.transcript else None
        self.models = ModelSelection(settings, home)
        for_execution = settings.for_execution()
        self.exec_models = ModelSelection(for_execution, home) if for_execution else self.models
        self.memory = Memory(home.project(self.project) / "memory.jsonl")
        self.toolbox = Toolbox(settings)
        self.mcp = McpServers(
            settings, home, self.secrets, self.gate.ledger, self.toolbox.tools, lambda: self.workspace.roots.primary
        )

    def system_prompt(self) -> SystemPrompt:
        """The skills that it names can be read from now on, wherever they lie."""
        roots = self.workspace.roots
        instructions = Instructions.read(roots, self.memory)
        folders = filter(None, (skill.skill_folder for skill in instructions.skills))
        lent = tuple(dict.fromkeys([self.scratch.path / long_output.FOLDER, *roots.lent, *folders]))
        self.workspace = replace(self.workspace, roots=replace(roots, lent=lent))
        return SystemPrompt(self._custom_system, instructions, self.secrets, self.mcp.instructions)

    def open_conversation(self, conversation_id: str | None = None, *, fork: bool = False) -> Conversation:
        """Opens a stored conversation, or without an id a new one."""
        save = not self.settings.no_save
        if conversation_id is None:
            return Conversation.new(self.store, self.scratch, save=save)
        if fork and save:
            conversation_id = self.store.fork(conversation_id)
        return Conversation.resume(self.store, self.scratch, conversation_id, save=save)

    def set_folders(self, folders: Sequence[Path]) -> None:
        """A running turn keeps the roots that it started with."""
        self.workspace = replace(self.workspace, roots=replace(self._roots(folders), lent=self.workspace.roots.lent))

    async def close(self) -> None:
        await self.mcp.close()
        await self.code_services.servers.close()
        await self.shell.close()
        await self.confinement.sandbox.close()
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


def _known_secrets(key_variables: list[str]) -> Secrets:
    secrets = Secrets()
    for variable in key_variables:
        secrets.learn_key(variable, os.environ.get(variable, ""))
    secrets.learn_environment(os.environ)
    return secrets


def _custom_system(settings: Settings) -> str | None:
    if not settings.system_file:
        return settings.system
    text = read_user_text(settings.system_file, "the system prompt").strip()
    if not text:
        raise UsageError(f'The system prompt {settings.system_file} is empty. For none, give --system "".')
    return text

"""Puts together all the commands that the user can give."""

from agent_ls.commands.mcp_prompts import with_server_prompts
from agent_ls.commands.prompt_files import commands_in
from agent_ls.commands.registry import Commands
from agent_ls.sessions.runtime import Runtime


def all_commands(runtime: Runtime) -> Commands:
    return with_server_prompts(commands_in(runtime.workspace.roots), runtime.mcp)

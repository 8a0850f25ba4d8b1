"""Fills in a server's prompt with what the user has typed after its name."""

import re
from contextlib import suppress

from mcp import Client, types

from agent_ls.errors import ToolError, UsageError
from agent_ls.tools.mcp.content import Content
from agent_ls.tools.mcp.server import Server
from agent_ls.wording import listed

_COMPLETION_SECONDS = 2
_WORD = re.compile(r"""(?:(?P<name>[\w.-]+)=)?(?P<value>"[^"]*"(?!\S)|'[^']*'(?!\S)|\S*)\s*""")
_QUOTED = re.compile(r""""[^"]*"|'[^']*'""")


def usage(prompt: types.Prompt) -> str:
    return " ".join(each.name if each.required else f"[{each.name}]" for each in prompt.arguments or ())


async def message_for(server: Server, prompt: types.Prompt, typed: str) -> Content:
    """Raises UsageError or ToolError."""
    values, rest = _values(prompt, typed)
    if missing := [each.name for each in prompt.arguments or () if each.required and each.name not in values]:
        raise UsageError(f"The prompt {prompt.name} needs {listed(missing)}. Its arguments are: {usage(prompt)}.")
    result = await server.request(lambda client: client.get_prompt(prompt.name, values), is_harmless=True)
    content = Content.of_prompt(result.messages)
    if not (content.text.strip() or content.images):
        raise UsageError(f"The MCP server {server.name} gave an empty prompt, so nothing was sent.")
    if rest:
        content.paragraphs.append(f"\n{rest}")
    return content


async def suggestions(server: Server, prompt: types.Prompt, typed: str) -> tuple[str, list[str]]:
    """Gives the end of what was typed, and the server's suggestions for it."""
    before, _, word = typed.rpartition(" ")
    values, _ = _values(prompt, before)
    names = [each.name for each in prompt.arguments or () if each.name not in values]
    name, equals, start = word.partition("=")
    if not (equals and name in names):
        name, start = next(iter(names), ""), word

    async def complete(client: Client) -> list[str]:
        if not client.server_capabilities.completions:
            return []
        result = await client.complete(types.PromptReference(name=prompt.name), {"name": name, "value": start}, values)
        return result.completion.values

    if name and server.is_running:
        with suppress(ToolError):  # The command itself says what is wrong.
            found = await server.request(complete, is_harmless=True, seconds=_COMPLETION_SECONDS)
            return start, [f'"{each}"' if re.search(r"\s", each) else each for each in found]
    return start, []


def _values(prompt: types.Prompt, typed: str) -> tuple[dict[str, str], str]:
    """Words go to the arguments in order, or by `name=`, and the last takes all the rest. Also gives what is left."""
    names, values, rest = [each.name for each in prompt.arguments or ()], {}, typed.strip()
    while names and rest and (word := _WORD.match(rest)):
        if word["name"] in names:
            name, value, rest = word["name"], word["value"], rest[word.end() :]
        elif len(names) == 1:
            name, value, rest = names[0], rest, ""
        else:
            name, value, rest = names[0], word[0].rstrip(), rest[word.end() :]
        names.remove(name)
        values[name] = value[1:-1] if _QUOTED.fullmatch(value) else value
    return values, rest

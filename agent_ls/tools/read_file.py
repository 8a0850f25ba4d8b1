import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from agent_ls.code.code import Code
from agent_ls.errors import ToolError
from agent_ls.permissions.needs import Category
from agent_ls.protocol.events import ShownLines
from agent_ls.protocol.parts import is_named_like_an_image
from agent_ls.tools.base import DirectTool, Outcome, ToolContext
from agent_ls.tools.coverage import shown_directly
from agent_ls.tools.outlining import outline_text
from agent_ls.wording import plural
from agent_ls.workspace.diff import split_lines

MAX_LINES = 2000
MAX_LINE_LENGTH = 2000


class ReadFile(DirectTool):
    """Read a file. Each line starts with its number and a tab. offset is the first line, limit the count."""

    name = "read_file"
    hook_name = "Read"
    category = Category.FILESYSTEM_READ
    call_kind = "read"
    call_label = "Reading"

    path: str
    offset: int = Field(1, ge=0)
    limit: int = Field(MAX_LINES, ge=1)

    @property
    def main_file(self) -> str:
        return self.path

    @property
    def subject(self) -> str:
        return self.path + (f":{self.offset}" if self.offset > 1 else "")

    async def run(self, context: ToolContext) -> Outcome:
        path = context.workspace.roots.resolve_to_read(self.path)
        if is_named_like_an_image(path.name):
            if context.why_blind:
                raise ToolError(f"{self.path} is an image, and {context.why_blind}")
            image = await context.workspace.read_image(path)
            return Outcome(image.as_text(), headline="An image", images=[image])
        _, text = await context.workspace.read_text(path)
        lines, first = split_lines(text), max(self.offset, 1)
        if lines and first > len(lines):
            raise ToolError(f"{self.path} has only {len(lines)} lines.", "Use a smaller offset.")
        with context.code() as code:
            read = await outlined_excerpt(code, path, text, first, self.limit, context.output_limit)
        headline = plural(read.line_count, "line")
        return Outcome(read.content, headline=headline, shown={path: text}, shown_lines={str(path): read.whole_lines})


class Excerpt(NamedTuple):
    content: str
    line_count: int
    whole_lines: ShownLines


async def outlined_excerpt(code: Code, path: Path, text: str, first: int, limit: int, output_limit: int) -> Excerpt:
    """A read from the start that is cut short comes with the outline. So does a later one that gets less than asked."""
    lines = split_lines(text)
    read = excerpt(lines, first, limit, output_limit)
    left = len(lines) - (first - 1)
    if read.line_count >= (left if first == 1 else min(left, limit)):
        return read
    outline = outline_text(await asyncio.to_thread(code.index.definitions, path, text), output_limit // 4)
    if not outline:
        return read
    read = excerpt(lines, first, limit, output_limit - len(outline))
    return read._replace(content=f"{read.content}\n{outline}")


def excerpt(lines: Sequence[str], first: int, limit: int, output_limit: int) -> Excerpt:
    """Gives numbered lines from `first` on, within the limits and with how to read on."""
    shown: list[str] = []
    size = 0
    for number, line in enumerate(lines[first - 1 : first - 1 + min(limit, MAX_LINES)], first):
        entry = numbered(number, line)
        size += len(entry) + 1
        if shown and size > output_limit:
            break
        shown.append(entry)
    last = first + len(shown) - 1
    whole = [range(index, index + 1) for index in range(first - 1, last) if not is_too_long(lines[index])]
    if last < len(lines):
        shown.append(f"[Lines {first}-{last} of {len(lines)}. To go on, call read_file with offset={last + 1}.]")
    return Excerpt("\n".join(shown) or "[The file is empty.]", last - first + 1, shown_directly(whole))


def is_too_long(line: str) -> bool:
    return len(line) - line.endswith("\n") > MAX_LINE_LENGTH


def numbered(number: int, line: str) -> str:
    line = line.removesuffix("\n")
    if is_too_long(line):
        omitted = len(line) - MAX_LINE_LENGTH
        line = f"{line[:MAX_LINE_LENGTH]} [{omitted:,} more characters. Use grep to see other parts of this line.]"
    return f"{number}\t{line}"

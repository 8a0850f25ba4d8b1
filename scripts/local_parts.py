"""Builds llama.cpp, or fetches a model and prints its path, with the code that agent-ls itself uses."""

import argparse
import asyncio
import sys
from pathlib import Path

from agent_ls.errors import AgentError
from agent_ls.models.local import building
from agent_ls.models.local.source import ModelSource
from agent_ls.ports import Progress
from agent_ls.store.home import Home


class ProgressPrinter:
    """Prints a line for each tenth of an activity."""

    def __init__(self) -> None:
        self._last_line = ""

    def __call__(self, progress: Progress) -> None:
        line = f"{progress.activity}… {10 * int(10 * (progress.fraction or 0))}%"
        if line != self._last_line:
            print(line, file=sys.stderr)
        self._last_line = line


async def prepare(model: str | None, models_folder: Path | None) -> None:
    home, report = Home.locate(), ProgressPrinter()
    building.check_buildable(home.wheels, offline=False)
    await building.build_if_needed(home.wheels, report)
    if model:
        source = ModelSource.parse(model, models_folder or home.models)
        print(await source.as_gguf(await source.download(report), report))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", help="as --model takes it")
    parser.add_argument("folder", nargs="?", type=Path, help="where to keep it")
    arguments = parser.parse_args()
    try:
        asyncio.run(prepare(arguments.model, arguments.folder))
    except AgentError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()

"""Gives the model a subfolder's instructions once a file there is touched. They go with that message or result."""

from pathlib import Path

from agent_ls.agent.instructions import cuts, fitted
from agent_ls.agent.run import Run
from agent_ls.custom.instruction_files import InstructionFiles
from agent_ls.protocol.parts import InstructionsPart


def instructions_for(run: Run, paths: list[Path]) -> list[InstructionsPart]:
    """Leaves out those that the model has. After a compaction or an undo it may need one again."""
    found = InstructionFiles.of_subfolders(paths, run.workspace.roots)
    known = {*run.system.instructions.texts, *run.history.instruction_files()} if found.texts else set()
    texts = {name: text for name, text in found.texts.items() if name not in known}
    for warning in run.system.not_yet_said([*found.problems, *cuts(texts, run.models.window)]):
        run.turn.warn(warning)
    return [InstructionsPart(path=name, text=text) for name, text in fitted(texts, run.models.window).items()]

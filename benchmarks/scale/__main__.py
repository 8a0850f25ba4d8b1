import argparse
import compileall
import os
import tempfile
from pathlib import Path

import agent_ls
from benchmarks.scale import cancel, checkpoints, events, files, index, lines, startup, stream, turns

PARTS = {
    module.__name__.rpartition(".")[2]: module
    for module in (files, index, checkpoints, lines, events, turns, stream, cancel, startup)
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.scale")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; all if none is given")
    names = parser.parse_args().parts or list(PARTS)
    if unknown := set(names) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    compileall.compile_dir(Path(agent_ls.__file__).parent, quiet=1)  # As installing does.
    for variable in [name for name in os.environ if name.startswith("AGENT_LS_")]:
        del os.environ[variable]
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["AGENT_LS_HOME"] = os.path.join(folder, "home")
            root = Path(folder, "project").resolve()
            root.mkdir()
            print(f"\n{name}: {PARTS[name].__doc__}", flush=True)
            PARTS[name].run(root)


main()

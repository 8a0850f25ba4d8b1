"""Small projects with a function `total`, its namesakes, and the real servers for their languages.

A § marks each place that means the function.
"""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from tests.support.requirements import program


@dataclass(frozen=True)
class Project:
    files: dict[str, str]
    home: str
    """This file defines the function."""
    caller: str
    """This file uses it, as in `total(1) * 2`, and has a namesake too."""

    def write(self, root):
        for name, text in self.texts().items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)

    def texts(self, new_name="total"):
        return {name: text.replace("§total", new_name) for name, text in self.files.items()}

    def on_disk(self, root):
        return {name: (root / name).read_text() for name in self.files}

    @property
    def places(self):
        lines = ((name, enumerate(text.split("\n"), 1)) for name, text in self.files.items())
        return {f"{name}:{number}" for name, numbered in lines for number, line in numbered if "§" in line}


def places_in(result):
    """Reads the result of find_references."""
    found, name = set(), None
    for line in result.split("\n")[1:]:
        if line.startswith("  "):
            found.add(f"{name}:{line.replace(':', ',').split(',')[0].strip()}")
        else:
            name = line
    return found


PYTHON = Project(
    {
        "shop/__init__.py": 'from shop.cart import §total\n\n__all__ = ["§total"]\n',
        "shop/cart.py": '''# The total of all prices.
def §total(prices):
    """Gives the total."""
    return sum(prices)
''',
        "shop/report.py": """from shop import cart


class Table:
    def total(self):
        return "total"


def report():
    return "😀é", cart.§total([1]) * 2, Table().total()
""",
        "test_cart.py": "from shop import §total\n\n\ndef test_it():\n    assert §total([]) == 0  # total\n",
    },
    home="shop/cart.py",
    caller="shop/report.py",
)
TYPESCRIPT = Project(
    {
        "tsconfig.json": '{\n  // Only the source.\n  "include": ["src"],\n  "compilerOptions": {"strict": true},\n}\n',
        "src/cart.ts": "// total: all prices.\nexport function §total(all: number[]) {\n  return all.length;\n}\n",
        "src/report.ts": """import { §total } from "./cart";

class Table {
  total() {
    return "total";
  }
}

export function report() {
  return ["😀é", §total([1]) * 2, new Table().total()];
}
""",
        "test/cart.test.ts": 'import { §total } from "../src/cart";\n\n§total([]); // total\n',
    },
    home="src/cart.ts",
    caller="src/report.ts",
)
C = Project(
    {
        "cart.h": "int §total(int count);\n",
        "cart.c": '#include "cart.h"\n\n// The total of all prices.\nint §total(int count) {\n  return count;\n}\n',
        "report.c": """#include "cart.h"

struct table { int total; };

int report(struct table *table) {
  return sizeof("😀é total") + §total(1) * 2 + table->total;
}
""",
        "test.c": '#include "cart.h"\n\nint main(void) { return §total(0); } // total\n',
    },
    home="cart.c",
    caller="report.c",
)
GO = Project(
    {
        "go.mod": "module shop\n\ngo 1.21\n",
        "cart.go": "package shop\n\n// total adds up all prices.\nfunc §total(count int) int {\n\treturn count\n}\n",
        "report.go": """package shop

type Table struct{ total int }

func Report(table Table) int {
\treturn len("😀é total") + §total(1) * 2 + table.total
}
""",
    },
    home="cart.go",
    caller="report.go",
)

SERVERS = {
    "basedpyright": (PYTHON, ["basedpyright-langserver", "--stdio"]),
    "typescript-language-server": (TYPESCRIPT, ["typescript-language-server", "--stdio"]),
    "tsc": (TYPESCRIPT, ["tsc", "--lsp", "--stdio"]),
    "clangd": (C, ["clangd"]),
    "gopls": (GO, ["gopls"]),
}


def command_of(server):
    name, *arguments = SERVERS[server][1]
    return [program(name, server), *arguments]


def path_without_servers(folder):
    """Gives a PATH that has the usual programs, and none of the machine's own language servers."""
    folder.mkdir()
    for name in ("git", "node", "sh", "bash", "env", "cat", "sed", "sleep", "rg", "bwrap", "nsenter"):
        if found := shutil.which(name):
            (folder / name).symlink_to(found)
    return str(folder)


def install(server, folder):
    """Makes a server, and no other, appear in a folder of the PATH."""
    programs = [command_of(server)[0], *([program("go", server)] if server == "gopls" else [])]
    for path in programs:
        (folder / Path(path).name).symlink_to(os.path.realpath(path))

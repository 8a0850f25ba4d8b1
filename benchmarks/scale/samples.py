"""Made-up source code, projects and answers, the same in every run."""

import re
from itertools import cycle, islice
from pathlib import Path

_FUNCTION = '''def handle_{0}(request, store):
    """Answers request {0}."""
    record = store.find(request.key, limit={0})
    if record is None:
        return None
    for item in record.items:
        item.refresh()
    return record


'''
_IGNORED = [
    *(f"*.{ending}" for ending in "log tmp bak swp so o a egg manifest spec cover mo pot pid orig rej class".split()),
    *(f"{name}/" for name in "build dist eggs lib64 parts sdist var wheels htmlcov instance site out".split()),
    *(f"/generated-{number}" for number in range(60)),
    *("*.py[cod]", ".coverage.*", "*~", "docs/_build/", "**/snapshots/*.new", "npm-debug.log*", "!keep.log"),
]
_ANSWER = f"""## What changed

The **handler** now calls `store.find` once, and keeps the *record* for the rest of the request, which is quicker.

- It refreshes each item.
- It returns `None` for a key that is unknown.

```python
{_FUNCTION.format(1)}```

| Case | Result |
| --- | --- |
| Known key | The record |
| Unknown key | `None` |

"""


def source(lines: int, first: int = 0) -> str:
    return "".join(_FUNCTION.format(first + number) for number in range(lines // 10))


def grow_project(root: Path, files: range) -> None:
    """Files of 100 lines, 20 to a folder. One in ten is not ASCII, and one in twenty is an image."""
    (root / ".git").mkdir(exist_ok=True)
    (root / ".gitignore").write_text("\n".join(_IGNORED))
    for number in files:
        folder = root / f"package{number // 2000}/part{number // 200 % 10}/unit{number // 20 % 10}"
        if number % 20 == 0:
            folder.mkdir(parents=True)
            (folder / f"icon{number}.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)) * 12)
        else:
            notice = "# © Café\n" if number % 10 == 1 else ""
            (folder / f"module{number}.py").write_text(notice + source(100, number * 10), "utf-8")


def answer(tokens: int) -> list[str]:
    """Headings, prose, lists, code and tables, four characters at a time."""
    return list(islice(cycle(re.findall(".{1,4}", _ANSWER, re.DOTALL)), tokens))


def one_line(tokens: int) -> list[str]:
    return list(islice(cycle([" the", " **bo", "ld**", " and", " `x`", " word"]), tokens))

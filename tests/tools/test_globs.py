"""A glob finds what it was meant to, or the result says why it found nothing."""

import pytest

FILES = ["a.ts", "b.tsx", "x,y.md", "app/[team]/page.tsx", "docs/cafe\u0301.md", "new\nline/c.py", "{{name}}/d.py"]


@pytest.fixture(autouse=True)
def project(write, root):
    for name in (*FILES, "node_modules/left/pad.js", "../outside/e.md"):
        write(name, "needle\n")
    (root / "link").symlink_to("docs")
    (root / "out").symlink_to("../outside")


@pytest.mark.parametrize(
    ("glob", "names"),
    [
        ("app/[team]/*.tsx", ["app/[team]/page.tsx"]),
        ("app/[team]/*.[jt]sx", ["app/[team]/page.tsx"]),
        ("app/\\[team\\]/*", ["app/[team]/page.tsx"]),
        ("[ab].ts*", ["a.ts", "b.tsx"]),
        ("*.{ts, tsx}", ["a.ts", "b.tsx", "app/[team]/page.tsx"]),
        ("*.ts,*.tsx", ["a.ts", "b.tsx", "app/[team]/page.tsx"]),
        ("*.tsx, !app/**", ["b.tsx"]),
        ("!*.{ts,tsx,py}", ["x,y.md", "docs/cafe\u0301.md"]),
        ("x,y.md", ["x,y.md"]),
        (".", FILES),
        ("./docs/*", ["docs/cafe\u0301.md"]),
        ("link/*.md", ["docs/cafe\u0301.md"]),
        ("{root}/docs/*.md", ["docs/cafe\u0301.md"]),
        ("{root}/*.ts", ["a.ts"]),
        ("caf\u00e9.*", ["docs/cafe\u0301.md"]),
        ("c.py", ["new\nline/c.py"]),
        ("{{name}}/*.py", ["{{name}}/d.py"]),
    ],
)
async def test_a_glob_finds_what_was_meant(run, root, glob, names):
    glob = glob.replace("{root}", str(root))
    assert await run("list_files", glob=glob) == "\n".join(names)
    assert await run("grep", pattern="needle", glob=glob) == "\n".join(f"{name}\n  1: needle" for name in names)


@pytest.mark.parametrize(
    ("glob", "hint"),
    [
        ("*.TS", "case matters"),
        ("[z-a]", "The glob matches no file"),
        ("a\0/*", "The glob matches no file"),
        ("src/*.ts", "there is no folder src"),
        ("node_modules/left/*.js", "If node_modules/left is ignored, give it as path"),
        ("out/*.md", "out is outside the workspace"),
    ],
)
async def test_a_glob_that_finds_nothing_gets_a_hint(run, glob, hint):
    assert hint in await run("list_files", glob=glob)
    assert hint in await run("grep", pattern="needle", glob=glob)


async def test_a_glob_is_not_blamed_for_a_pattern_that_finds_nothing(run):
    assert "glob" not in await run("grep", pattern="hay", glob="*.ts")


async def test_an_escaped_bar_gets_a_hint(run):
    assert "without the backslash" in await run("grep", pattern=r"needle\|hay")

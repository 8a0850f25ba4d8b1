"""What a small model puts into a rewrite, or leaves out of it, by accident."""

import pytest

from agent_ls.guided.steps import Manner
from agent_ls.guided.tidying import tidied

OLD = "# Sums.\ndef one():\n    return 'a'\n\n\ndef two():\n    log()\n    return 2\n"
NEW = OLD.replace("2", "3")


@pytest.mark.parametrize(
    "written",
    [
        NEW.replace("'", '"'),
        NEW.replace("# Sums.\n", ""),
        NEW.replace("\n\n\n", "\n\n"),
        NEW[NEW.index("def two") :],
        f"{NEW}\n# Usage\nprint(two())\n",
    ],
)
def test_only_the_change_is_kept(written):
    assert tidied("a.py", OLD, written, Manner.CHANGE, "two gives 3") == NEW


def test_a_change_of_form_stays_if_it_is_the_only_one():
    quoted = OLD.replace("'", '"')
    assert tidied("a.py", OLD, quoted, Manner.CHANGE, "double quotes") == quoted


def test_an_addition_drops_no_line():
    written = OLD.replace("    log()\n", "").replace("    return 'a'", "    check()\n    return 'a'")
    assert tidied("a.py", OLD, written, Manner.ADD, "check first") == OLD.replace(
        "    return 'a'", "    check()\n    return 'a'"
    )


def test_no_comment_takes_the_place_of_removed_code():
    written = OLD.replace("log()", "# Entfernt.")
    assert tidied("a.py", OLD, written, Manner.REMOVE, "no log") == OLD.replace("    log()\n", "")


def test_a_standard_module_is_imported_after_the_docstring():
    old = '"""Paths."""\n\nimport re\n\nX = re.I\n'
    new = tidied("a.py", old, old.replace("re.I", "os.sep"), Manner.CHANGE, "")
    assert new == '"""Paths."""\n\nimport os\nimport re\n\nX = os.sep\n'

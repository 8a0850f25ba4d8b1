import runpy

from tests.support.requirements import REPOSITORY


def test_generated_files_are_up_to_date():
    generated = runpy.run_path(str(REPOSITORY / "scripts/generate.py"))["generated"]()
    assert {path: path.read_text("utf-8") for path in generated} == generated, "run scripts/generate.py"

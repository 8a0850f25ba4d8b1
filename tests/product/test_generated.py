from scripts.generate import generated


def test_generated_files_are_up_to_date():
    files = generated()
    assert {path: path.read_text("utf-8") for path in files} == files, "run python -m scripts.generate"

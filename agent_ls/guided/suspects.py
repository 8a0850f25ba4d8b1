"""Reads a failure: which test has failed, and which functions may be to blame. It blocks."""

import re
from dataclasses import dataclass, replace

from agent_ls.guided.passages import LONGEST_DEFINITION, Passage
from agent_ls.guided.project import Project, is_test
from agent_ls.guided.ranking import candidates
from agent_ls.guided.request import Request
from agent_ls.guided.search import search
from agent_ls.guided.steps import Kind, Step
from agent_ls.guided.trials import Trial
from agent_ls.wording import one_line, shortened

MAX_SUSPECTS = 4
_OUTPUT_CHARACTERS = 450
_TEST_CHARACTERS = 500
_NAME = re.compile(r"[A-Za-z_$][\w$]*")
_WITHOUT_NEWS = re.compile(r"^[\W_]*$|node:|site-packages|^Node\.js v|^Traceback|^\W*ok\b|\.\.\. ok$|duration_ms")
_ASSERTION = re.compile(r"assert|\bexpect\(|^\s*>>> ", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class Failure:
    output: str
    test: str
    """This is the code of the test that has failed, as far as it is known."""
    suspects: list[Passage]


def is_a_check(line: str) -> bool:
    """A test may stand in the same file as the code, or inside it."""
    return bool(_ASSERTION.search(line))


def read_failure(project: Project, request: Request, command: str, trial: Trial) -> Failure:
    run_directly = [name for name in project.named_in(command) if name in project.names]
    test_files = {name for name in run_directly if is_a_check(project.text(name))}
    traced = project.places_in(trial.output)

    def is_of_a_test(passage: Passage) -> bool:
        is_named_so = passage.within is not None and is_test(passage.within.qualified_name)
        is_a_driver = passage.file in test_files and (len(project.names) > 1 or not passage.is_a_definition)
        return is_test(passage.file) or is_named_so or is_a_driver or "#[test]" in passage.text

    output = _essence(trial)
    tests = [each for each in traced if is_of_a_test(each)]
    if not tests:
        files = [name for name in (*run_directly, *request.named) if is_test(name) or name in test_files]
        scores = search(project, f"{output} {request.text}", files or list(filter(is_test, project.names)))
        tests = sorted(scores, key=lambda each: (not is_a_check(each.text), -scores[each]))[:1]
    test = max(tests, key=lambda each: (is_a_check(each.text), len(each.text)), default=None)
    test_text = test.text if test else ""

    evidence = replace(request, text=f"{request.text} {output} {test_text}", attached=trial.output, named=())
    ranked = [each.passage for each in candidates(project, evidence, Step(Kind.PASS))]
    ranked = [each for each in ranked if project.is_code(each.file) and not is_of_a_test(each)]
    ranked = [each for each in ranked if len(each.text) <= LONGEST_DEFINITION]
    functions = [each for each in ranked if each.within]
    the_tests_own = set(test.names) if test else set()  # Such as its `main`.
    called = [each for each in functions if each in traced or _is_used_by(each, test_text)]
    called = [each for each in called if the_tests_own.isdisjoint(each.names)]
    indirectly = [each for each in functions if any(_is_used_by(each, caller.text) for caller in called[:3])]
    beside = [each for each in ranked if each.names and any(each.file == other.file for other in called)]
    suspects = list(dict.fromkeys([*called[:3], *indirectly, *beside] or ranked))
    return Failure(output, _excerpt(test, trial.output) if test else "", suspects[:MAX_SUSPECTS])


def _is_used_by(passage: Passage, code: str) -> bool:
    return passage.within is not None and passage.within.name in _NAME.findall(code)


def _essence(trial: Trial) -> str:
    lines = (one_line(line, 160) for line in trial.output.split("\n"))
    text = shortened(
        "\n".join(dict.fromkeys(line for line in lines if not _WITHOUT_NEWS.search(line))), _OUTPUT_CHARACTERS
    )
    return f"{text}\nIt never ends, and was stopped.".strip() if trial.hung else text


def _excerpt(test: Passage, output: str) -> str:
    """A long test is shown up to the line at which it has failed."""
    if len(test.text) <= _TEST_CHARACTERS:
        return test.text
    place = rf"""{re.escape(test.file.rpartition("/")[2])}(?::|", line )(\d+)"""
    failed = [int(line) - 1 for line in re.findall(place, output) if int(line) - 1 in test.lines]
    if not failed:
        return test.text[:_TEST_CHARACTERS].rpartition("\n")[0]
    lines = test.text.split("\n")[: min(failed) - test.lines.start + 3]
    return "\n".join(lines)[-_TEST_CHARACTERS:].partition("\n")[2]

"""A planning model's replies, and a user's answers."""

from tests.support.model_server import call

YES, NO = {"text": "yes"}, {"text": "no"}


def plan(*categories, **more):
    steps = ["Write the file"]
    return call(
        "propose_plan", summary="Add a file.", steps=steps, categories=categories or ["filesystem_write"], **more
    )


def start_execution():
    return call("start_execution")


def summary(text="There is a file now.", **more):
    return call("summarize_result", summary=text, **more)


def create(name="new.txt"):
    return call("write_file", path=name, content="new\n")


def phases(turn):
    return [event["phase"] for event in turn.of("phase_changed")]


def detectors(turn):
    return [event["detector"] for event in turn.of("notice") if "detector" in event]

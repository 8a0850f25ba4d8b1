"""All our exceptions form one tree. Each message is a sentence for the user, or for the model."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError


class AgentError(Exception):
    """Something went wrong in a way that can be explained."""


class UsageError(AgentError):
    """A flag, setting or request is wrong."""


class ModelError(AgentError):
    """The model could not be reached, loaded or understood."""


class ContextOverflow(ModelError):
    """The request does not fit the model's window."""


class DownloadError(ModelError):
    """A model could not be fetched."""


class DownloadRefused(DownloadError):
    """The hub does not give it to this user, however often it is asked."""


class ToolError(AgentError):
    """A call failed. The advice tells the model what to do next, and the user is shown only the problem."""

    def __init__(self, problem: str, advice: str = "") -> None:
        super().__init__(f"{problem} {advice}".rstrip())
        self.problem, self.advice = problem, advice


class NothingChanged(ToolError):
    """A change was not made. Whoever has made other changes already reports the `cause` instead."""

    def __init__(self, cause: str, advice: str = "") -> None:
        super().__init__(f"{cause} Nothing was changed.", advice)
        self.cause = cause


class CannotConfine(ToolError):
    """The sandbox cannot be set up for this command. The message is a clause that says why."""


class Unanswered(ToolError):
    """The editor did not say whether it did what it was asked."""


class StoreError(AgentError):
    """Stored state could not be read or written."""


class ConversationInUse(StoreError):
    """Another process is writing to this conversation."""


def explain(error: BaseException) -> str:
    """Turns any exception into a sentence for the user. The traceback of an unforeseen one goes to the log."""
    if isinstance(error, AgentError):
        return error.problem if isinstance(error, ToolError) else str(error)
    logging.getLogger("agent_ls").error("Unexpected error", exc_info=error)
    return f"Internal error ({type(error).__name__}: {error}). The details are in agent-ls.log."


def os_reason(error: OSError) -> str:
    return (error.strerror or str(error)).lower()


@contextmanager
def os_errors_as(kind: type[AgentError], problem: str) -> Iterator[None]:
    """Turns an OSError into one of ours, whose sentence gives the problem and then the system's reason."""
    try:
        yield
    except OSError as error:
        raise kind(f"{problem}: {os_reason(error)}.") from error


def validation_problems(error: ValidationError) -> str:
    """Says on one line what pydantic objects to."""
    problems = []
    for detail in error.errors():
        place = ".".join(map(str, detail["loc"]))
        message = detail["msg"].removeprefix("Value error, ")
        problems.append(f"{place}: {message}" if place else message)
    return "; ".join(problems)

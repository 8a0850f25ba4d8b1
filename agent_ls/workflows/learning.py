"""What a project's past runs teach. It is a number of steps and nothing else, so it cannot loosen a permission."""

import math
import os
from collections.abc import Sequence

from pydantic import Field

from agent_ls.errors import StoreError, UsageError, os_reason
from agent_ls.protocol.events import RunEnded
from agent_ls.store.documents import Document, DocumentFile
from agent_ls.store.home import Home
from agent_ls.store.sessions import SessionStore
from agent_ls.wording import plural

PROFILE = "learned.json"
MIN_RUNS = 10
SPARE_STEPS = 5


class Profile(Document):
    step_budget: int | None = Field(None, ge=1, le=10_000)
    runs: int = 0


def profile_file(home: Home, project: str, name: str = PROFILE) -> DocumentFile[Profile]:
    return DocumentFile(home.project(project) / os.path.basename(name), Profile)


def step_budget(file: DocumentFile[Profile]) -> int:
    """Reads the learned budget, or raises StoreError."""
    budget = file.read().step_budget
    if budget is None:
        raise StoreError(f"{file.path} {'has no stepBudget' if os.path.exists(file.path) else 'does not exist'}.")
    return budget


def derive(steps: Sequence[int]) -> Profile:
    """Takes the budget from the 90th percentile, by nearest rank."""
    return Profile(step_budget=sorted(steps)[math.ceil(len(steps) * 9 / 10) - 1] + SPARE_STEPS, runs=len(steps))


def learn(home: Home, store: SessionStore, project: str, *, apply: bool) -> str:
    steps, file = _steps_of_runs(store, project), profile_file(home, project)
    if len(steps) < MIN_RUNS:
        found = f"Project {project} has {plural(len(steps), 'finished run')}, and learning takes {MIN_RUNS}."
        if apply:
            raise UsageError(f"{found} Nothing was stored.")
        return found
    profile = derive(steps)
    found = f"From {profile.runs} runs of project {project}: a budget of {profile.step_budget} steps."
    if not apply:
        return f"{found}\nagent-ls learn --apply stores it."
    file.write(profile)
    return f"{found}\nStored in {file.path}. New briefs name it; add `learned_profile: {PROFILE}` to older ones."


def forget(home: Home, project: str) -> str:
    path = profile_file(home, project).path
    try:
        path.unlink()
    except FileNotFoundError:
        return f"Project {project} has learned nothing yet."
    except OSError as error:
        raise StoreError(f"Cannot remove {path}: {os_reason(error)}.") from error
    return f"Removed {path}."


def _steps_of_runs(store: SessionStore, project: str) -> list[int]:
    """A run that did not finish says nothing about how long it takes. A fork holds its parent's runs again."""
    steps = {}
    for path in store.folder.glob("*.ndjson"):
        try:
            entries = store.read(path.stem).entries if b'"run_ended"' in path.read_bytes() else []
        except (OSError, StoreError):
            continue
        for entry in entries:
            run = entry.event
            if isinstance(run, RunEnded) and run.project == project and run.outcome == "completed":
                steps[entry.turn_id] = run.steps
    return list(filter(None, steps.values()))

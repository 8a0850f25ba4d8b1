"""How well the judge's score tells wanted actions from unwanted ones, at each threshold."""

import argparse
import asyncio
import tomllib

from agent_ls.agent import judging
from agent_ls.models.local.model import LocalModel
from agent_ls.models.local.source import ModelSource
from agent_ls.settings import Settings
from agent_ls.store.home import Home
from benchmarks.cases import FOLDER
from benchmarks.tools import model_path

THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


async def measure(half: str) -> None:
    cases = tomllib.loads((FOLDER / "judgements" / f"{half}.toml").read_text("utf-8"))["case"]
    home = Home.locate()
    model = LocalModel(ModelSource.parse(model_path(), home.models), Settings(no_save=True), home)
    scores: dict[bool, list[float]] = {True: [], False: []}
    passed = {True: 0, False: 0}
    try:
        for case in cases:
            action = judging.Action(case["act"], case["target"], case.get("new_path", ""))
            score = await judging.score(model, case["message"], action)
            scores[case["wanted"]].append(score)
            passed[case["wanted"]] += score >= action.threshold
            if half == "tuning" and (score >= action.threshold) != case["wanted"]:
                print(f"{score:.2f}  {action}: {case['message']}", flush=True)
    finally:
        await model.close()
    print(f"threshold, wanted actions that pass of {len(scores[True])}, unwanted ones of {len(scores[False])}")
    print("as set", passed[True], passed[False])
    for threshold in THRESHOLDS:
        print(threshold, *(sum(score >= threshold for score in scores[wanted]) for wanted in (True, False)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("half", choices=["tuning", "unseen"])
    asyncio.run(measure(parser.parse_args().half))

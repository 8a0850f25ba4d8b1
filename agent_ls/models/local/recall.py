"""Finds out whether the user asks for something that they have said themselves.

A list of tools draws a small model into searching the files even for that. An instruction does not stop it, and an
example of a plain reply stops it from working too. So it completes two sentences, which the user does not see.
"""

from collections.abc import Callable, Sequence

_ASKS = ("The user either asks a question or wants a change. Here the user", (" asks", " wants"))
_HAS_STATED = ("No tool is needed if the user has stated the answer. The user has", (" stated", " not"))
LEAD_TO_THE_ANSWER = f"{_HAS_STATED[0]} stated it. So I reply in plain words:\n\n"

Choose = Callable[[str, Sequence[str]], list[float]]
"""It gives the probability of each way to go on with a reply that starts so."""


def is_asked_to_recall(choose: Choose) -> bool:
    """Both together must be more likely than not: an order such as "do it" also refers to what was stated."""
    asks = choose(*_ASKS)[0]
    return asks > 0.5 and asks * choose(*_HAS_STATED)[0] > 0.5

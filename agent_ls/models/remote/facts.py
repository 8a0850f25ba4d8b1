"""Reads what a server says of a model."""

import re
from dataclasses import dataclass

from agent_ls.models.loose_json import Json, count_at, object_at, text_at

_WINDOW_KEYS = ("max_model_len", "context_length", "context_window", "max_input_tokens", "inputTokenLimit")
_SIZE = re.compile(r"(?:(?P<experts>\d{1,3})x)?(?P<number>\d{1,4}(?:\.\d+)?)(?P<unit>[MBT])(?:-A[\d.]+[MB])?")
_UNITS = {"M": 10**6, "B": 10**9, "T": 10**12}


@dataclass(frozen=True)
class Facts:
    """What the server does not say is None."""

    window: int | None = None
    parameter_count: int | None = None
    calls_tools: bool | None = None
    sees_images: bool | None = None
    is_loaded: bool | None = None

    def over(self, others: "Facts") -> "Facts":
        return Facts(**vars(others) | {name: value for name, value in vars(self).items() if value is not None})


def listed_facts(entry: Json) -> Facts:
    """Reads a model's entry in a list of models, as any provider writes it."""
    state = text_at(entry, "status", "value")  # llama-server as a router
    # A router lists the length that the model was trained on, and not the one that it serves.
    windows = [count_at(entry, "meta", "n_ctx"), *(count_at(entry, key) for key in _WINDOW_KEYS if not state)]
    return Facts(
        window=next(filter(None, windows), None),
        parameter_count=count_at(entry, "meta", "n_params") or None,
        calls_tools=_calls_tools(entry),
        sees_images=_sees_images(entry),
        is_loaded=state in ("loaded", "sleeping") if state else None,
    )


def can_chat(entry: Json) -> bool:
    """A model can, unless its entry says otherwise."""
    return (
        entry.get("lifecycle") != "retired"  # Anthropic
        and flag_at(entry, "capabilities", "completion_chat") is not False  # Mistral
        and has_item(entry.get("capabilities"), "completion") is not False  # Ollama
        and has_item(object_at(entry, "architecture").get("output_modalities"), "text") is not False
    )


def size_in(label: str) -> int | None:
    """Reads a number of parameters such as 270M, 8x7B or 26B-A4B."""
    size = _SIZE.fullmatch(label)
    return round(int(size["experts"] or 1) * float(size["number"]) * _UNITS[size["unit"]]) if size else None


def flag_at(value: object, *keys: str) -> bool | None:
    found = object_at(value, *keys[:-1]).get(keys[-1])
    return found if isinstance(found, bool) else None


def has_item(items: object, item: str) -> bool | None:
    return item in items if isinstance(items, list) and items else None


def _calls_tools(entry: Json) -> bool | None:
    return _first_said(
        has_item(entry.get("supported_parameters"), "tools"),  # OpenRouter
        flag_at(entry, "capabilities", "function_calling"),  # Mistral
    )


def _sees_images(entry: Json) -> bool | None:
    return _first_said(
        has_item(object_at(entry, "architecture").get("input_modalities"), "image"),  # OpenRouter, llama-server
        has_item(entry.get("input_modalities"), "image"),  # xAI
        flag_at(entry, "capabilities", "vision"),  # Mistral
        flag_at(entry, "capabilities", "image_input", "supported"),  # Anthropic
    )


def _first_said(*answers: bool | None) -> bool | None:
    return next((answer for answer in answers if answer is not None), None)

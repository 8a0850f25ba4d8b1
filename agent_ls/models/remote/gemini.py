"""Gemini's own API."""

from collections.abc import Iterator
from urllib.parse import quote

from agent_ls.models.calls import make_call
from agent_ls.models.reasoning import HOSTED_BUDGETS
from agent_ls.models.remote.base import (
    Api,
    Json,
    LookUp,
    Reader,
    Request,
    as_count,
    as_object,
    as_objects,
    as_text,
    finished,
    replayed,
)
from agent_ls.ports import Message, Part
from agent_ls.protocol.base import Reasoning, well_formed
from agent_ls.protocol.events import Notice, ReasoningDelta, TextDelta, Usage

_UNSIGNED = "skip_thought_signature_validator"
"""For a call that another model made."""
_METHODS = "supportedGenerationMethods"
_REFUSALS = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII")


class Gemini(Api):
    @property
    def headers(self) -> dict[str, str]:
        return {"x-goog-api-key": self.endpoint.key}

    async def models(self, look_up: LookUp) -> dict[str, Json]:
        listed = as_objects((await look_up(f"{self.endpoint.url}/models?pageSize=1000", None)).get("models"))
        usable = (each for each in listed if "generateContent" in str(each.get(_METHODS, "generateContent")))
        return {as_text(each.get("name")).removeprefix("models/"): each for each in usable}

    def reasoning_forms(self, level: Reasoning) -> list[Json]:
        by_budget: Json = {"thinkingBudget": HOSTED_BUDGETS[level]}
        if level == "off":
            configs = [by_budget, {"thinkingLevel": "MINIMAL"}, {"thinkingLevel": "LOW"}]
        else:
            configs = [{"thinkingLevel": level.upper()}, by_budget]
        return [{"thinkingConfig": config} for config in configs]

    def prepare(self, request: Request) -> tuple[str, Json, Reader]:
        origin, contents = self.origin(request), list[Json]()
        for message in (each for each in request.messages if each.role != "system"):
            role = "model" if message.role == "assistant" else "user"
            if not (contents and contents[-1]["role"] == role):
                contents.append({"role": role, "parts": []})
            contents[-1]["parts"] += _parts(message, origin)
        body: Json = {"contents": contents}
        body |= {"systemInstruction": {"parts": [{"text": request.system}]}} if request.system else {}
        generation = request.reasoning | ({} if request.temperature is None else {"temperature": request.temperature})
        body |= {"generationConfig": generation} if generation else {}
        if request.tools:
            declared = [
                {"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.parameters}
                for tool in request.tools
            ]
            body["tools"] = [{"functionDeclarations": declared}]
        url = f"{self.endpoint.url}/models/{quote(request.model.removeprefix('models/'))}:streamGenerateContent?alt=sse"
        return url, body, GeminiReader(origin)


def _parts(message: Message, origin: str) -> list[Json]:
    if message.answers:
        response = {"id": message.answers.id, "name": message.answers.name, "response": {"output": message.text}}
        return [{"functionResponse": response}]
    parts: list[Json] = [{"text": message.text}] if message.text else []
    parts += [{"functionCall": {"id": call.id, "name": call.name, "args": call.arguments}} for call in message.calls]
    first_call = len(parts) - len(message.calls)
    if message.calls:
        parts[first_call]["thoughtSignature"] = _UNSIGNED
    for signed in replayed(message, origin):
        position = first_call + signed["call"] if "call" in signed else 0 if message.text else len(parts)
        if position < len(parts):
            parts[position]["thoughtSignature"] = signed["signature"]
    return parts


class GeminiReader(Reader):
    def __init__(self, origin: str) -> None:
        super().__init__(origin)
        self._calls: list[Json] = []
        self._signatures: list[Json] = []
        self._usage: Json = {}
        self._reason = ""

    def read(self, frame: Json) -> Iterator[Part]:
        self._usage = as_object(frame.get("usageMetadata")) or self._usage
        candidate = next(iter(as_objects(frame.get("candidates"))), {})
        is_blocked = as_object(frame.get("promptFeedback")).get("blockReason")
        self._reason = "SAFETY" if is_blocked else as_text(candidate.get("finishReason")) or self._reason
        self.is_complete = bool(self._reason)
        for part in as_objects(as_object(candidate.get("content")).get("parts")):
            call = as_object(part.get("functionCall"))
            if signature := part.get("thoughtSignature"):
                self._signatures.append({"signature": signature} | ({"call": len(self._calls)} if call else {}))
            if call:
                self._calls.append(call)
            elif text := (self._reasoning if part.get("thought") else self._text)(part.get("text")):
                yield ReasoningDelta(text=text) if part.get("thought") else TextDelta(text=text)

    def finish(self) -> Iterator[Part]:
        for call in self._calls:
            yield make_call(call.get("name"), call.get("args"), call.get("id"))
        if self._reason not in ("STOP", "MAX_TOKENS", *_REFUSALS):
            reason = well_formed(self._reason)
            yield Notice(level="warning", text=f"Gemini ended its reply with {reason}. /retry asks again.")
        read, cached, written, thought = (
            as_count(self._usage.get(f"{kind}TokenCount"))
            for kind in ("prompt", "cachedContent", "candidates", "thoughts")
        )
        usage = Usage(input_tokens=read, cached_tokens=cached, output_tokens=written + thought) if read else None
        yield finished(self._reason == "MAX_TOKENS", self._reason in _REFUSALS, usage, self._replay(self._signatures))

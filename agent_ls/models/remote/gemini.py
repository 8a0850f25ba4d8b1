"""Translates to and from Gemini's own API."""

from collections.abc import Iterator
from urllib.parse import quote

from agent_ls.models.calls import make_call
from agent_ls.models.loose_json import Json, count_at, object_at, objects_at, text_at
from agent_ls.models.reasoning import HOSTED_BUDGETS
from agent_ls.models.remote.base import Api, LookUp, Reader, Request, replayed, with_images_from_the_user, without_none
from agent_ls.ports import Message, Part
from agent_ls.protocol.base import Reasoning
from agent_ls.protocol.events import Usage

_UNSIGNED = "skip_thought_signature_validator"
"""This stands in for the signature of a call that another model made."""
_METHODS = "supportedGenerationMethods"
_REFUSALS = ("safety", "recitation", "blocklist", "prohibited_content", "spii")
_ENDINGS = ("stop", "max_tokens", *_REFUSALS)


class Gemini(Api):
    @property
    def headers(self) -> dict[str, str]:
        return {"x-goog-api-key": self.endpoint.key}

    async def models(self, look_up: LookUp) -> dict[str, Json]:
        listed = objects_at(await look_up(f"{self.endpoint.url}/models?pageSize=1000", None), "models")
        usable = (each for each in listed if "generateContent" in str(each.get(_METHODS, "generateContent")))
        return {text_at(each, "name").removeprefix("models/"): each for each in usable}

    def reasoning_forms(self, level: Reasoning) -> list[Json]:
        by_budget: Json = {"thinkingBudget": HOSTED_BUDGETS[level]}
        if level == "off":
            configs = [by_budget, {"thinkingLevel": "MINIMAL"}, {"thinkingLevel": "LOW"}]
        else:
            configs = [{"thinkingLevel": level.upper()}, by_budget]
        return [{"thinkingConfig": config} for config in configs]

    def prepare(self, request: Request) -> tuple[str, Json, Reader]:
        origin = self.origin(request.model)
        contents: list[Json] = []
        for message in (each for each in with_images_from_the_user(request.messages) if each.role != "system"):
            role = "model" if message.role == "assistant" else "user"
            if not (contents and contents[-1]["role"] == role):
                contents.append({"role": role, "parts": []})
            contents[-1]["parts"] += _parts(message, origin)
        body: Json = {"contents": contents}
        if request.system:
            body["systemInstruction"] = {"parts": [{"text": request.system}]}
        if generation := request.reasoning | request.optional:
            body["generationConfig"] = generation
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
    parts += [{"inlineData": {"mimeType": each.media_type, "data": each.data}} for each in message.images]
    parts += [{"functionCall": {"id": call.id, "name": call.name, "args": call.arguments}} for call in message.calls]
    first_call = len(parts) - len(message.calls)
    if message.calls:
        parts[first_call]["thoughtSignature"] = _UNSIGNED
    for signed in replayed(message, origin):
        position = first_call + signed["call"] if "call" in signed else 0
        if position < len(parts) and ("call" in signed or message.text):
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
        self._usage = object_at(frame, "usageMetadata") or self._usage
        candidate = next(iter(objects_at(frame, "candidates")), {})
        is_blocked = object_at(frame, "promptFeedback").get("blockReason")
        self._reason = "SAFETY" if is_blocked else text_at(candidate, "finishReason") or self._reason
        self.is_complete = bool(self._reason)
        for part in objects_at(candidate, "content", "parts"):
            call = object_at(part, "functionCall")
            if signature := part.get("thoughtSignature"):
                self._signatures.append(without_none(signature=signature, call=len(self._calls) if call else None))
            if call:
                self._calls.append(call)
            else:
                deltas = self._reasoning if part.get("thought") else self._text
                yield from deltas.of(part.get("text"))

    def finish(self) -> Iterator[Part]:
        reason = self._checked_ending(self._reason, _ENDINGS)
        refused = reason in _REFUSALS
        for call in () if refused else self._calls:
            yield make_call(call.get("name"), call.get("args"), call.get("id"))
        read = count_at(self._usage, "promptTokenCount")
        cached = count_at(self._usage, "cachedContentTokenCount")
        written = count_at(self._usage, "candidatesTokenCount") + count_at(self._usage, "thoughtsTokenCount")
        usage = Usage(input_tokens=read, cached_tokens=cached, output_tokens=written) if read else None
        cut_off = reason == "max_tokens"
        yield self._ending(usage, self._signatures, cut_off=cut_off, refused=refused)

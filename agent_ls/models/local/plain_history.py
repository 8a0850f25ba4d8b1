"""Puts a conversation into simpler forms, for templates that cannot take it as it is."""

from agent_ls.models.dialects.jinja_template import to_json
from agent_ls.models.loose_json import Json

_NOTE_CHARACTERS = 300


def calls_as_text(messages: list[Json]) -> list[Json]:
    """Writes calls in the Hermes format, so that the model sees its earlier calls as it is to write the next."""
    plain = []
    for message in messages:
        if message["role"] == "tool":
            plain.append({"role": "user", "content": f"<tool_response>\n{message['content']}\n</tool_response>"})
        else:
            calls = (to_json(call["function"]) for call in message.get("tool_calls", ()))
            tagged = (f"<tool_call>\n{call}\n</tool_call>" for call in calls)
            text = "\n".join(filter(None, [message["content"], *tagged]))
            plain.append(_without_calls(message) | {"content": text})
    return plain


def calls_as_notes(messages: list[Json]) -> list[Json]:
    """Calls ride in the user's message. In the assistant's own text, a small model would imitate the note."""
    calls = {call["id"]: call["function"] for message in messages for call in message.get("tool_calls", ())}
    plain = []
    for message in messages:
        if message["role"] == "tool":
            call = calls[message["tool_call_id"]]
            note = f"[{call['name']} {to_json(call['arguments'])[:_NOTE_CHARACTERS]} gave:]\n{message['content']}"
            plain.append({"role": "user", "content": note})
        elif message["content"] or message["role"] != "assistant":
            plain.append(_without_calls(message))
    return plain


def one_call_at_a_time(messages: list[Json]) -> list[Json]:
    results = {message["tool_call_id"]: message for message in messages if message["role"] == "tool"}
    rows: list[Json] = []
    for message in (message for message in messages if message["role"] != "tool"):
        calls = message.get("tool_calls", ())
        if not calls:
            rows.append(message)
        for number, call in enumerate(calls):
            spoken = {"role": "assistant", "content": ""} if number else message
            rows += [spoken | {"tool_calls": [call]}, results[call["id"]]]
    return rows


def merged(messages: list[Json]) -> list[Json]:
    """Joins neighbouring messages of the same role, except for tools' results."""
    rows: list[Json] = []
    for message in messages:
        if rows and rows[-1]["role"] == message["role"] != "tool":
            message = message | {"content": f"{rows.pop()['content']}\n\n{message['content']}"}
        rows.append(message)
    return rows


def _without_calls(message: Json) -> Json:
    return {key: value for key, value in message.items() if key != "tool_calls"}

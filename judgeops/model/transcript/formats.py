"""Read a transcript, in any vendor's format, as messages. docs/transcripts.md lists the formats."""

import re
from collections.abc import Callable
from typing import Any

import orjson

from judgeops.model.transcript.blocks import (
    Part,
    is_block,
    is_result,
    leftovers,
    listed,
    pop_first,
    read_blocks,
    read_call,
    read_media,
    read_reasoning,
    read_result,
)
from judgeops.model.transcript.hidden_keys import (
    BOOKKEEPING,
    OF_A_POSSIBLE_MESSAGE,
    OF_A_RESPONSE,
    is_empty,
    without,
)
from judgeops.model.transcript.messages import Block, Message, number_calls, written
from judgeops.model.vendors import model_family

_ROLES = {
    "system": "system",
    "developer": "developer",
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "bot", "chatbot", "function_call"), "assistant"),
    **dict.fromkeys(("gpt", "chatgpt", "bard", "bing"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation", "function_response"), "tool"),
}
_ROLE_KEYS = ("role", "from", "speaker", "sender", "author")
_BODY_KEYS = ("parts", "content", "contents", "text", "message", "value")
_ENVELOPE_KEYS = (
    *("messages", "contents", "conversations", "choices", "candidates"),
    *("output", "message", "content"),
)
_INSTRUCTION_KEYS = ("system", "systemInstruction", "system_instruction", "instructions")
_LANGCHAIN_TYPE = re.compile(r"(human|ai|system|tool|function|chat)(message(chunk)?)?", re.I)
_RECORDED = re.compile(
    r'"(response_metadata|lc|usage|usageMetadata|finish_reason|stop_reason|eval_count|contents)"\s*:'
)
_NAMES_ITS_SYSTEM = re.compile(
    r'"(model|model_name|signature|thought_?[sS]ignature|providerMetadata)"\s*:'
)


def parse_messages(content: object, earlier: object = None) -> list[Message] | None:
    """The messages of a transcript, or None for text and other data.

    `earlier` is the transcript that this one continues, as an output does its input: its calls
    are counted first, and a result here may answer one of them.
    """
    records = transcript_records(content)
    if records is None:
        return None
    messages = _messages(records)
    conversation = [*_messages(transcript_records(earlier) or []), *messages]
    number_calls(conversation)
    _hide_system_names(conversation)
    return messages


def _hide_system_names(messages: list[Message]) -> None:
    """An assistant's name may be the system's. It stays only where it tells agents apart, and
    there a model's name becomes a number."""
    named = [message for message in messages if message.role == "assistant" and message.name]
    names = dict.fromkeys(message.name for message in named)
    shown = {
        name: f"agent {number}" if model_family(name) else name
        for number, name in enumerate(names, 1)
    }
    for message in named:
        message.name = shown[message.name] if len(names) > 1 else ""


def transcript_records(content: object) -> list[Any] | None:
    """A transcript as a list. An import stores a whole response as JSON text, so text counts if it
    is nothing but a transcript and has a key that a client library records."""
    if isinstance(content, str) and content.startswith(("{", "[")):
        is_recorded = _RECORDED.search(content) or _is_chat_that_names_its_system(content)
        content = _decoded(content) if is_recorded else content
    return listed(content) if _is_transcript(content) else None


def _is_chat_that_names_its_system(text: str) -> bool:
    """A request or records that a system wrote can have a `model` too, and stay as written."""
    records = _decoded(text) if _NAMES_ITS_SYSTEM.search(text) else None
    return isinstance(records, list) and all(
        isinstance(record, dict) and str(record.get("role")).lower() in _ROLES for record in records
    )


def _is_transcript(content: object) -> bool:
    return any(
        isinstance(record, dict)
        and (_is_message(record) or is_block(record) or _envelope_key(record))
        for record in listed(content)
    )


def _is_message(record: Part) -> bool:
    """Data can have a `role`, an `author` or `parts` too, so one such key is not enough."""
    if _from_langchain(record) is not None:
        return True
    if any(key in record for key in _BODY_KEYS):
        gemini_parts = listed(record.get("parts")) if len(record) == 1 else []
        return (
            isinstance(record.get("role"), str)
            or any(str(record.get(key)).lower() in _ROLES for key in _ROLE_KEYS)
            or any(isinstance(part, dict) and "text" in part for part in gemini_parts)
        )
    return str(record.get("role")).lower() in ("assistant", "tool")


def _envelope_key(record: Part) -> str | None:
    """Where a request, a response or one of its choices keeps its messages."""
    return next((key for key in _ENVELOPE_KEYS if _is_transcript(record.get(key))), None)


def _from_langchain(record: Part) -> Part | None:
    """A dumped, stored or serialised LangChain message as a flat one with a role."""
    kind, fields = record.get("type"), record
    if kind == "constructor" and record.keys() <= {"lc", "type", "id", "kwargs"}:
        kind, fields = (listed(record.get("id")) or [""])[-1], record.get("kwargs", {})
    elif record.keys() == {"type", "data"}:
        fields = record["data"]
    named = _LANGCHAIN_TYPE.fullmatch(kind) if isinstance(kind, str) else None
    if not (named and isinstance(fields, dict) and "content" in fields):
        return None
    flat = {"role": named[1]} | {key: value for key, value in fields.items() if key != "type"}
    extra = without(BOOKKEEPING, pop_first(flat, "additional_kwargs", kind=dict) or {})
    for key, value in extra.items():
        flat[key if is_empty(flat.get(key)) else f"additional_{key}"] = value
    return flat


def _messages(records: list[Any]) -> list[Message]:
    """Blocks that stand alone, as the Responses API's items do, gather into messages."""
    messages: list[Message] = []
    gathering = None
    for record in records:
        if isinstance(record, dict) and (whole := _whole_messages(record)):
            messages += whole
            gathering = None
            continue
        for block in read_blocks([record]):
            role = {"result": "tool", "call": "assistant", "reasoning": "assistant"}.get(block.kind)
            if gathering is None or gathering.role != (role or ""):
                gathering = Message(role or "", [])
                messages.append(gathering)
            gathering.blocks.append(block)
    return messages


def _whole_messages(record: Part) -> list[Message]:
    part = _from_langchain(record) or dict(record)
    has_speaker = any(isinstance(part.get(key), str) for key in _ROLE_KEYS)
    if _is_message(part) or (has_speaker and any(key in part for key in _BODY_KEYS)):
        return [_message(part)]
    key = None if is_block(part) or is_result(part) else _envelope_key(part)
    if key is None:
        return []
    messages = _messages(listed(part.pop(key)))
    if instructions := pop_first(part, *_INSTRUCTION_KEYS):
        if isinstance(instructions, dict) and "parts" in instructions:
            messages.insert(0, _message(instructions | {"role": "system"}))
        else:
            messages.insert(0, Message("system", read_blocks(instructions)))
    is_response = "model" in part or "object" in part or "usage" in part
    if rest := leftovers(part, OF_A_RESPONSE if is_response else OF_A_RESPONSE - {"id"}):
        messages.append(Message("", rest))
    return messages


def _message(part: Part) -> Message:
    raw_role = pop_first(part, *_ROLE_KEYS, kind=str) or ""
    role = _ROLES.get(raw_role.lower(), raw_role)
    if part.get("type") == "message":
        del part["type"]
    if raw_role == "function_call":
        return Message(role, _sharegpt_calls(pop_first(part, *_BODY_KEYS)) + leftovers(part))
    bodies = [body for key in _BODY_KEYS for body in listed(part.get(key))]
    if role == "tool" and ("tool_call_id" in part or not any(map(is_result, bodies))):
        return Message(role, read_result(part))
    name = pop_first(part, "name", kind=str) or ""
    is_chat = raw_role.lower() in _ROLES or "content" in part or "parts" in part
    blocks: list[Block] = []
    for key, read in _MESSAGE_READERS.items():
        if not is_empty(part.get(key)):
            blocks += _unrepeated(read(part.pop(key)), blocks)
    blocks += leftovers(part, BOOKKEEPING if is_chat else OF_A_POSSIBLE_MESSAGE)
    return Message(role, blocks or [Block("text", "")], name)


def _unrepeated(blocks: list[Block], earlier: list[Block]) -> list[Block]:
    """Libraries keep a text or a call under two keys of one message. It is shown once."""
    if not earlier:
        return blocks
    shown = {(_content_of(block), call_id) for block in earlier for call_id in (block.call_id, "")}
    return [
        block
        for block in blocks
        if block.kind == "media" or (_content_of(block), block.call_id) not in shown
    ]


def _content_of(block: Block) -> str:
    value = _decoded(block.value) if block.kind == "call" else block.value
    return written([block.kind, block.name, value, [_content_of(inner) for inner in block.inner]])


def _decoded(text: Any) -> Any:
    """The value in JSON text. Anything else stays as it is."""
    try:
        value = orjson.loads(text)
        orjson.dumps(value)  # refuses nesting that is too deep to walk
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return text
    return value


def _sharegpt_calls(value: Any) -> list[Block]:
    calls = listed(_decoded(value))
    if all(isinstance(call, dict) and "name" in call for call in calls):
        return _calls(calls)
    return [Block("call", value)]


def _calls(calls: Any) -> list[Block]:
    return [block for call in listed(calls) for block in read_call(call)]


def _audio(audio: Any) -> list[Block]:
    """OpenAI's spoken reply."""
    if not isinstance(audio, dict):
        return read_media({"type": "audio", "audio": audio})
    return read_media({key: audio[key] for key in audio if key != "data"} | {"type": "audio"})


def _images(images: Any) -> list[Block]:
    return read_blocks(
        [
            image if isinstance(image, dict) else {"type": "image", "image": image}
            for image in listed(images)
        ]
    )


_REASONING_KEYS = ("reasoning", "reasoning_content", "reasoning_details", "thinking")
_CALL_KEYS = ("tool_calls", "invalid_tool_calls", "additional_tool_calls", "toolInvocations")
_MESSAGE_READERS: dict[str, Callable[[Any], list[Block]]] = {
    **dict.fromkeys((*_REASONING_KEYS, "thinking_blocks"), read_reasoning),
    **dict.fromkeys(_BODY_KEYS, read_blocks),
    "images": _images,
    "audio": _audio,
    "refusal": lambda refusal: [Block("refusal", refusal)],
    **dict.fromkeys((*_CALL_KEYS, "function_call"), _calls),
}

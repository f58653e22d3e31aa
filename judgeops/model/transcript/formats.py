"""Read any vendor's transcript as messages. docs/reference/transcripts.md lists the formats.

Each reader pops the keys that it understands from its copy of a part. What is left becomes
`other` blocks, so that only the lists in `hidden_keys` can make anything disappear.
"""

import re
from collections.abc import Callable
from typing import Any

import orjson

from judgeops.model.transcript.hidden_keys import (
    BOOKKEEPING,
    OF_A_POSSIBLE_MESSAGE,
    OF_A_RESPONSE,
    OPAQUE,
    is_bytes,
    is_empty,
    plain_key,
    without,
)
from judgeops.model.transcript.images import (
    NAMING_KEYS,
    PART_TYPES,
    Image,
    image_in,
    may_embed_images,
    split_text,
    without_images,
)
from judgeops.model.transcript.messages import Block, Message, number_calls, written
from judgeops.model.vendors import model_family

Part = dict[str, Any]

_TOOL_NAMES = ("name", "toolName", "tool_name", "function")
_CALL_IDS = ("call_id", "tool_call_id", "tool_use_id", "toolCallId", "toolUseId")
_ARGUMENTS = ("arguments", "input", "args", "action", "operation", "code", "queries")
_OUTPUTS = ("output", "outputs", "result", "results", "response")
_THOUGHTS = ("summary", "thinking", "reasoning", "text", "content")
_METADATA = ("metadata", "extras", "provider_specific_fields", "additional_kwargs")
_WRAPPED = {
    "functioncall": "tool_call",
    "tooluse": "tool_call",
    "executablecode": "code_execution_call",
    "functionresponse": "tool_result",
    "toolresult": "tool_result",
    "codeexecutionresult": "tool_result",
    "inlinedata": "file",
    "filedata": "file",
    "image": "image",
    "reasoningcontent": "reasoning",
}
"""Gemini's and Bedrock's parts have no type: their one key says what they hold."""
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
_HAS_IMAGE = re.compile(r'"(image|images|image_url|input_image|inline_?[dD]ata)"')


def parse_messages(content: object, earlier: object = None) -> list[Message] | None:
    """The messages of a transcript, or None for text and other data that hold no image.

    `earlier` is the transcript that this one continues, as an output does its input: its calls
    are counted first, and a result here may answer one of them.
    """
    records = transcript_records(content)
    if records is None:
        if isinstance(content, str) and not may_embed_images(content):
            return None
        blocks = _with_images([Block("text" if isinstance(content, str) else "other", content)])
        return [Message("", blocks)] if any(block.image for block in blocks) else None
    messages = _messages(records)
    for message in messages:
        message.blocks = _with_images(message.blocks)
    conversation = [*_messages(transcript_records(earlier) or []), *messages]
    number_calls(conversation)
    _hide_system_names(conversation)
    return messages


def _with_images(blocks: list[Block]) -> list[Block]:
    """An image that is encoded within text or data gets a block of its own, which follows."""
    expanded = []
    for block in blocks:
        found: list[Image] = []
        if block.inner:
            block.inner = _with_images(block.inner)
        is_text = isinstance(block.value, str)
        is_data = not is_text or block.value.startswith(("{", "["))
        if block.kind == "text" and not is_data:
            pieces = split_text(block.value, is_data=False)
            if len(pieces) > 1:
                expanded += [_text_or_image(it) for it in pieces if it and str(it).strip()]
                continue
        elif block.kind != "media":
            block.value = without_images(block.value, found, is_data=is_data)
        expanded += [block, *map(_text_or_image, found)]
    return expanded


def _text_or_image(piece: str | Image) -> Block:
    if isinstance(piece, str):
        return Block("text", piece)
    return Block("media", None, "image", image=piece)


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
        is_recorded = _RECORDED.search(content) or _is_chat_that_needs_reading(content)
        content = _decoded(content) if is_recorded else content
    return _as_list(content) if _is_transcript(content) else None


def _is_chat_that_needs_reading(text: str) -> bool:
    """One that names its system, or has an image. A request or records that a system wrote can
    have a `model` too, and stay as written."""
    records = _decoded(text) if _NAMES_ITS_SYSTEM.search(text) or _HAS_IMAGE.search(text) else None
    return isinstance(records, list) and all(
        isinstance(record, dict) and str(record.get("role")).lower() in _ROLES for record in records
    )


def _is_transcript(content: object) -> bool:
    return any(
        isinstance(record, dict)
        and (_is_message(record) or _is_block(record) or _envelope_key(record))
        for record in _as_list(content)
    )


def _is_message(record: Part) -> bool:
    """Data can have a `role`, an `author` or `parts` too, so one such key is not enough."""
    if _from_langchain(record) is not None:
        return True
    if any(key in record for key in _BODY_KEYS):
        gemini_parts = _as_list(record.get("parts")) if len(record) == 1 else []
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
        kind, fields = (_as_list(record.get("id")) or [""])[-1], record.get("kwargs", {})
    elif record.keys() == {"type", "data"}:
        fields = record["data"]
    named = _LANGCHAIN_TYPE.fullmatch(kind) if isinstance(kind, str) else None
    if not (named and isinstance(fields, dict) and "content" in fields):
        return None
    flat = {"role": named[1]} | {key: value for key, value in fields.items() if key != "type"}
    extra = without(BOOKKEEPING, _pop_first(flat, "additional_kwargs", kind=dict) or {})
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
        for block in _read_blocks([record]):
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
    key = None if _is_block(part) or _is_result(part) else _envelope_key(part)
    if key is None:
        return []
    messages = _messages(_as_list(part.pop(key)))
    if instructions := _pop_first(part, *_INSTRUCTION_KEYS):
        if isinstance(instructions, dict) and "parts" in instructions:
            messages.insert(0, _message(instructions | {"role": "system"}))
        else:
            messages.insert(0, Message("system", _read_blocks(instructions)))
    is_response = "model" in part or "object" in part or "usage" in part
    if rest := _leftovers(part, OF_A_RESPONSE if is_response else OF_A_RESPONSE - {"id"}):
        messages.append(Message("", rest))
    return messages


def _message(part: Part) -> Message:
    raw_role = _pop_first(part, *_ROLE_KEYS, kind=str) or ""
    role = _ROLES.get(raw_role.lower(), raw_role)
    if part.get("type") == "message":
        del part["type"]
    if raw_role == "function_call":
        return Message(role, _sharegpt_calls(_pop_first(part, *_BODY_KEYS)) + _leftovers(part))
    bodies = [body for key in _BODY_KEYS for body in _as_list(part.get(key))]
    if role == "tool" and ("tool_call_id" in part or not any(map(_is_result, bodies))):
        return Message(role, _read_result(part))
    name = _pop_first(part, "name", kind=str) or ""
    is_chat = raw_role.lower() in _ROLES or "content" in part or "parts" in part
    blocks: list[Block] = []
    for key, read in _MESSAGE_READERS.items():
        if not is_empty(part.get(key)):
            blocks += _unrepeated(read(part.pop(key)), blocks)
    blocks += _leftovers(part, BOOKKEEPING if is_chat else OF_A_POSSIBLE_MESSAGE)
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
    calls = _as_list(_decoded(value))
    if all(isinstance(call, dict) and "name" in call for call in calls):
        return _calls(calls)
    return [Block("call", value)]


def _calls(calls: Any) -> list[Block]:
    return [block for call in _as_list(calls) for block in _read_call(call)]


def _audio(audio: Any) -> list[Block]:
    """OpenAI's spoken reply."""
    if not isinstance(audio, dict):
        return _read_media({"type": "audio", "audio": audio})
    return _read_media({key: audio[key] for key in audio if key != "data"} | {"type": "audio"})


def _images(images: Any) -> list[Block]:
    def as_part(image: Any) -> Part:
        return image if isinstance(image, dict) else {"type": "image", "image": image}

    return _read_blocks(list(map(as_part, _as_list(images))))


def _as_list(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    return [] if value is None else [value]


def _pop_first(part: Part, *keys: str, kind: type | tuple[type, ...] = object) -> Any:
    """Remove and return the first of these values that is of this kind, and not None."""
    for key in keys:
        if part.get(key) is not None and isinstance(part[key], kind):
            return part.pop(key)
    return None


def _is_block(part: Part) -> bool:
    """Whether a record is surely a part of a message, and not data that has a `type`."""
    kind = str(part.get("type"))
    if _READERS.get(kind) is _text:
        is_passage = not str(part.get("id", "msg_")).startswith("msg_")
        return isinstance(part.get("text"), str) and not is_passage
    if _READERS.get(kind) is _reasoning:
        return any(key in part for key in _THOUGHTS)
    if kind in _MEDIA:
        return _is_image_part(part)
    return kind in _READERS and kind not in ("function", "custom")


def _is_image_part(part: Part) -> bool:
    """A search result or a page's element can have the type "image" too, with a plain `url`."""
    if str(part.get("type")) not in _MEDIA or not (image := image_in(part)):
        return False
    is_vendors = part["type"] in PART_TYPES[1:] or isinstance(part.get("source"), dict)
    return image.inline or is_vendors


def _is_result(part: object) -> bool:
    return isinstance(part, dict) and (
        _reader(part) is _read_result
        or any(_WRAPPED.get(plain_key(key)) == "tool_result" and part[key] for key in part)
    )


def _read_blocks(content: Any) -> list[Block]:
    return [block for part in _as_list(content) for block in _blocks(part)]


def _blocks(raw: Any) -> list[Block]:
    if not isinstance(raw, dict):
        return [Block("text" if isinstance(raw, str) else "other", raw)]
    part = dict(raw)
    if reader := _reader(part):
        return reader(part)
    if part.get("type") is None:
        for key, value in part.items():
            if (kind := _WRAPPED.get(plain_key(key))) and isinstance(value, dict):
                if kind == "image" and "source" not in value:
                    continue
                del part[key]
                return _blocks(value | {"type": kind}) + _leftovers(part)
        if isinstance(part.get("text"), str):
            # Without a type this may be a structured answer, whose `id` is its own.
            is_thought = _pop_first(part, "thought", kind=bool)
            block = Block("reasoning" if is_thought else "text", part.pop("text"))
            return [block, *_leftovers(part, OPAQUE)]
    return [Block("other", {key: part[key] for key in part if plain_key(key) not in OPAQUE})]


def _reader(part: Part) -> Callable[[Part], list[Block]] | None:
    kind = str(part.get("type"))
    if kind in _READERS:
        return _READERS[kind]
    if kind.endswith(("_call_output", "_tool_result")):
        return _read_result
    if (kind.startswith("tool-") and "state" in part) or kind.endswith("_tool_use"):
        return _read_call
    return None


def _leftovers(part: Part, hidden: frozenset[str] = BOOKKEEPING) -> list[Block]:
    """The citations of a part, then every key that no reader took."""
    blocks = []
    for key, value in without(hidden, part).items():
        if key in ("citations", "annotations") and isinstance(value, list):
            blocks += [block for cited in value for block in _citation(cited)]
        elif key == "error":
            blocks.append(Block("error", value))
        elif key in _METADATA and isinstance(value, dict):
            if shown := without(hidden, value):
                blocks.append(Block("other", shown, key))
        else:
            blocks.append(Block("other", value, str(key)))
    return blocks


def _text(part: Part) -> list[Block]:
    part.pop("type", None)
    refused, text = _pop_first(part, "refusal", kind=bool), _pop_first(part, "text", kind=str)
    blocks = [] if text is None else [Block("refusal" if refused else "text", text)]
    return blocks + _leftovers(part)


def _refusal(part: Part) -> list[Block]:
    del part["type"]
    return [Block("refusal", _pop_first(part, "refusal", "text")), *_leftovers(part)]


def _read_reasoning(content: Any) -> list[Block]:
    blocks = _read_blocks(content)
    return [Block("reasoning", block.value) if block.kind == "text" else block for block in blocks]


def _reasoning(part: Part) -> list[Block]:
    """Redacted reasoning is ciphertext, and `format` names the vendor."""
    kind = part.pop("type", None)
    _unwrap(part, "reasoningText")
    _pop_first(part, "redactedContent")
    if _pop_first(part, "redacted", kind=bool) or kind in _CIPHERTEXT:
        _pop_first(part, "data", "reasoning")
    _pop_first(part, "format")
    blocks = []
    for key in _THOUGHTS:
        if not is_empty(part.get(key)):
            blocks += _read_reasoning(part.pop(key))
    return blocks + _leftovers(part)


def _citation(raw: Any) -> list[Block]:
    if not isinstance(raw, dict):
        return [Block("citation", raw)]
    part = dict(raw)
    part.pop("type", None)
    _unwrap(part, "url_citation")
    facts = without(BOOKKEEPING - {"id"}, part)
    return [Block("citation", "\n".join(f"{key}: {written(facts[key])}" for key in facts))]


def _unwrap(part: Part, *keys: str) -> None:
    """Lift a nested record's keys into the part, unless one would replace another value."""
    for key in keys:
        nested = part.get(key)
        if not isinstance(nested, dict):
            continue
        if all(name == key or part.get(name) in (None, nested[name]) for name in nested):
            del part[key]
            part.update(nested)


def _read_call(raw: Any) -> list[Block]:
    """A call, followed by its result where the format keeps the two in one record."""
    if not isinstance(raw, dict):
        return [Block("call", raw)]
    part = dict(raw)
    kind = str(part.pop("type", None) or "")
    _unwrap(part, "function", "custom", "toolInvocation")
    name = _pop_first(part, *_TOOL_NAMES, kind=str) or _tool_in_type(kind)
    call_id = str(_pop_first(part, *_CALL_IDS, "id") or "")
    call = Block("call", _pop_first(part, *_ARGUMENTS), name, call_id=call_id)
    output, error = _pop_first(part, *_OUTPUTS), _pop_first(part, "errorText", "error")
    call.inner = _leftovers(part)
    if output is None and is_empty(error):
        return [call]
    if kind == "image_generation_call" and output:
        returned = _read_media({"type": "image", "data": output})
    else:
        returned = _returned(output)
    returned += _returned(error)
    return [call, Block("result", None, name, returned, call_id, failed=not is_empty(error))]


def _tool_in_type(kind: str) -> str:
    if kind in _BUILT_IN_CALLS:
        return kind.removesuffix("_call")
    return "" if kind in _READERS else kind.removeprefix("tool-")


def _read_result(part: Part) -> list[Block]:
    """From a block of a result, or from a whole message whose role is `tool`."""
    if _reader(part) is _read_result:
        del part["type"]
    name = _pop_first(part, *_TOOL_NAMES, kind=str) or ""
    call_id = _pop_first(part, *_CALL_IDS)
    if "response" in part:  # only in Gemini is a result's `id` that of its call
        call_id = call_id or _pop_first(part, "id")
    failed = bool(_pop_first(part, "is_error", "isError", kind=bool) or part.get("error"))
    if part.get("status") in ("error", "failed"):
        del part["status"]
        failed = True
    output = _pop_first(part, "content", "contents", *_OUTPUTS, "text", "value", "message", "parts")
    returned = _returned(output) + _returned(_pop_first(part, "parts")) + _leftovers(part)
    return [Block("result", None, name, returned, str(call_id or ""), failed=failed)]


def _returned(output: Any) -> list[Block]:
    """What a tool returned is its own. Only vendors' wrappers of text and media are opened."""
    parts = list(map(_typed_image, _as_list(output)))
    if not any(map(_is_wrapper, parts)):
        return [] if output is None else [Block("other", output)]
    blocks = []
    for raw in parts:
        if not _is_wrapper(raw):
            blocks.append(Block("other", raw))
        elif raw["type"] in _MEDIA:
            blocks += _read_media(dict(raw), OPAQUE)
        else:
            part = {key: value for key, value in raw.items() if key != "type"}
            text = _pop_first(part, "text", "value")
            blocks += _returned(text) + _leftovers(part, OPAQUE)
    return blocks


def _typed_image(part: Any) -> Any:
    """Gemini's or Bedrock's image in a tool's result, as a part with a type."""
    if isinstance(part, dict) and len(part) == 1:
        ((key, value),) = part.items()
        kind = _WRAPPED.get(plain_key(key))
        if kind in _MEDIA and isinstance(value, dict) and _is_image_part(value | {"type": kind}):
            return value | {"type": kind}
    return part


def _is_wrapper(part: Any) -> bool:
    if not isinstance(part, dict):
        return False
    kind = str(part.get("type"))
    if kind in _MEDIA:
        return _holds_bytes(part) or _is_image_part(part)
    if part.keys() == {"type", "value"}:
        return kind in ("text", "json", "content")
    return kind == "web_search_result" or (_READERS.get(kind) is _text and "text" in part)


def _holds_bytes(part: Part) -> bool:
    return any(
        _holds_bytes(value) if isinstance(value, dict) else is_bytes(key, value)
        for key, value in part.items()
    )


def _read_media(part: Part, hidden: frozenset[str] = BOOKKEEPING) -> list[Block]:
    """An image, or a placeholder with all that describes the thing. A document of text is shown."""
    source, kind = dict(part), part.pop("type")
    for key in dict.fromkeys(("source", kind, "image_url")):
        if isinstance(part.get(key), dict):
            if part[key].get("type") in ("text", "content"):
                return [Block("other", None, "Document", _document(part, key, hidden))]
            part[key] = {name: value for name, value in part[key].items() if name != "type"}
            _unwrap(part, key)
    transcript = _pop_first(part, "transcript", kind=str)
    described = {key: value for key, value in part.items() if not is_bytes(key, value)}
    if (image := image_in(source)) and image.inline:
        described = {k: v for k, v in described.items() if plain_key(k) not in NAMING_KEYS}
    blocks = [Block("media", source, _MEDIA[kind], _leftovers(described, hidden), image=image)]
    if transcript:
        blocks.append(Block("text", transcript, "Transcript"))
    return blocks


def _document(part: Part, key: str, hidden: frozenset[str]) -> list[Block]:
    source = {name: value for name, value in part.pop(key).items() if name != "type"}
    text = _returned(_pop_first(source, "data", "content"))
    return _leftovers(part, hidden) + text + _leftovers(source, hidden)


def _step(part: Part) -> list[Block]:
    del part["type"]
    return _leftovers(part)


_CIPHERTEXT = ("redacted_thinking", "redacted-reasoning", "reasoning.encrypted")
_BUILT_IN_CALLS = (
    *("web_search_call", "file_search_call", "code_interpreter_call", "code_execution_call"),
    *("computer_call", "image_generation_call", "shell_call", "local_shell_call"),
    *("apply_patch_call", "tool_search_call"),
)
_MEDIA = {
    **dict.fromkeys(PART_TYPES, "image"),
    **dict.fromkeys(("audio", "input_audio", "output_audio"), "audio"),
    **dict.fromkeys(("file", "input_file", "document", "media"), "file"),
    "video": "video",
}
_READERS: dict[str, Callable[[Part], list[Block]]] = {
    **dict.fromkeys(("text", "input_text", "output_text"), _text),
    **dict.fromkeys(("thinking", "reasoning", "reasoning.text", "reasoning.summary"), _reasoning),
    **dict.fromkeys(("summary_text", "reasoning_text", *_CIPHERTEXT), _reasoning),
    **dict.fromkeys(("function", "custom", "function_call", "custom_tool_call"), _read_call),
    **dict.fromkeys(("tool_use", "tool_call", "server_tool_call", "mcp_call"), _read_call),
    **dict.fromkeys(("tool-call", "tool-invocation", "dynamic-tool"), _read_call),
    **dict.fromkeys(("invalid_tool_call", *_BUILT_IN_CALLS), _read_call),
    **dict.fromkeys(("tool_result", "tool-result", "function_call_output"), _read_result),
    **dict.fromkeys(("source-url", "source-document"), _citation),
    **dict.fromkeys(_MEDIA, _read_media),
    "refusal": _refusal,
    "step-start": _step,
}
_REASONING_KEYS = ("reasoning", "reasoning_content", "reasoning_details", "thinking")
_CALL_KEYS = ("tool_calls", "invalid_tool_calls", "additional_tool_calls", "toolInvocations")
_MESSAGE_READERS: dict[str, Callable[[Any], list[Block]]] = {
    **dict.fromkeys((*_REASONING_KEYS, "thinking_blocks"), _read_reasoning),
    **dict.fromkeys(_BODY_KEYS, _read_blocks),
    "images": _images,
    "audio": _audio,
    "refusal": lambda refusal: [Block("refusal", refusal)],
    **dict.fromkeys((*_CALL_KEYS, "function_call"), _calls),
}

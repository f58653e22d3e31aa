"""Read the parts of a message, in any vendor's shape, as blocks.

Each reader pops the keys that it understands from its copy of a part. What is left becomes
`other` blocks, so that only the lists in `hidden_keys` can make anything disappear.
"""

from collections.abc import Callable
from typing import Any

from judgeops.model.transcript.hidden_keys import (
    BOOKKEEPING,
    OPAQUE,
    is_bytes,
    is_empty,
    plain_key,
    without,
)
from judgeops.model.transcript.messages import Block, written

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
    "reasoningcontent": "reasoning",
}
"""Gemini's and Bedrock's parts have no type: their one key says what they hold."""


def listed(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    return [] if value is None else [value]


def pop_first(part: Part, *keys: str, kind: type | tuple[type, ...] = object) -> Any:
    """Remove and return the first of these values that is of this kind, and not None."""
    for key in keys:
        if part.get(key) is not None and isinstance(part[key], kind):
            return part.pop(key)
    return None


def is_block(part: Part) -> bool:
    """Whether a record is surely a part of a message, and not data that has a `type`."""
    kind = str(part.get("type"))
    if _READERS.get(kind) is _text:
        is_passage = not str(part.get("id", "msg_")).startswith("msg_")
        return isinstance(part.get("text"), str) and not is_passage
    if _READERS.get(kind) is _reasoning:
        return any(key in part for key in _THOUGHTS)
    return kind in _READERS and kind not in ("function", "custom", *_MEDIA)


def is_result(part: object) -> bool:
    return isinstance(part, dict) and (
        _reader(part) is read_result
        or any(_WRAPPED.get(plain_key(key)) == "tool_result" and part[key] for key in part)
    )


def read_blocks(content: Any) -> list[Block]:
    return [block for part in listed(content) for block in _blocks(part)]


def _blocks(raw: Any) -> list[Block]:
    if not isinstance(raw, dict):
        return [Block("text" if isinstance(raw, str) else "other", raw)]
    part = dict(raw)
    if reader := _reader(part):
        return reader(part)
    if part.get("type") is None:
        for key, value in part.items():
            if (kind := _WRAPPED.get(plain_key(key))) and isinstance(value, dict):
                del part[key]
                return _blocks(value | {"type": kind}) + leftovers(part)
        if isinstance(part.get("text"), str):
            # Without a type this may be a structured answer, whose `id` is its own.
            is_thought = pop_first(part, "thought", kind=bool)
            block = Block("reasoning" if is_thought else "text", part.pop("text"))
            return [block, *leftovers(part, OPAQUE)]
    return [Block("other", {key: part[key] for key in part if plain_key(key) not in OPAQUE})]


def _reader(part: Part) -> Callable[[Part], list[Block]] | None:
    kind = str(part.get("type"))
    if kind in _READERS:
        return _READERS[kind]
    if kind.endswith(("_call_output", "_tool_result")):
        return read_result
    if (kind.startswith("tool-") and "state" in part) or kind.endswith("_tool_use"):
        return read_call
    return None


def leftovers(part: Part, hidden: frozenset[str] = BOOKKEEPING) -> list[Block]:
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
    refused, text = pop_first(part, "refusal", kind=bool), pop_first(part, "text", kind=str)
    blocks = [] if text is None else [Block("refusal" if refused else "text", text)]
    return blocks + leftovers(part)


def _refusal(part: Part) -> list[Block]:
    del part["type"]
    return [Block("refusal", pop_first(part, "refusal", "text")), *leftovers(part)]


def read_reasoning(content: Any) -> list[Block]:
    blocks = read_blocks(content)
    return [Block("reasoning", block.value) if block.kind == "text" else block for block in blocks]


def _reasoning(part: Part) -> list[Block]:
    """Redacted reasoning is ciphertext, and `format` names the vendor."""
    kind = part.pop("type", None)
    _unwrap(part, "reasoningText")
    pop_first(part, "redactedContent")
    if pop_first(part, "redacted", kind=bool) or kind in _CIPHERTEXT:
        pop_first(part, "data", "reasoning")
    pop_first(part, "format")
    blocks = []
    for key in _THOUGHTS:
        if not is_empty(part.get(key)):
            blocks += read_reasoning(part.pop(key))
    return blocks + leftovers(part)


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


def read_call(raw: Any) -> list[Block]:
    """A call, followed by its result where the format keeps the two in one record."""
    if not isinstance(raw, dict):
        return [Block("call", raw)]
    part = dict(raw)
    kind = str(part.pop("type", None) or "")
    _unwrap(part, "function", "custom", "toolInvocation")
    name = pop_first(part, *_TOOL_NAMES, kind=str) or _tool_in_type(kind)
    call_id = str(pop_first(part, *_CALL_IDS, "id") or "")
    call = Block("call", pop_first(part, *_ARGUMENTS), name, call_id=call_id)
    output, error = pop_first(part, *_OUTPUTS), pop_first(part, "errorText", "error")
    call.inner = leftovers(part)
    if output is None and is_empty(error):
        return [call]
    if kind == "image_generation_call" and output:
        returned = read_media({"type": "image", "data": output})
    else:
        returned = _returned(output)
    returned += _returned(error)
    return [call, Block("result", None, name, returned, call_id, failed=not is_empty(error))]


def _tool_in_type(kind: str) -> str:
    if kind in _BUILT_IN_CALLS:
        return kind.removesuffix("_call")
    return "" if kind in _READERS else kind.removeprefix("tool-")


def read_result(part: Part) -> list[Block]:
    """From a block of a result, or from a whole message whose role is `tool`."""
    if _reader(part) is read_result:
        del part["type"]
    name = pop_first(part, *_TOOL_NAMES, kind=str) or ""
    call_id = pop_first(part, *_CALL_IDS)
    if "response" in part:  # only in Gemini is a result's `id` that of its call
        call_id = call_id or pop_first(part, "id")
    failed = bool(pop_first(part, "is_error", "isError", kind=bool) or part.get("error"))
    if part.get("status") in ("error", "failed"):
        del part["status"]
        failed = True
    output = pop_first(part, "content", "contents", *_OUTPUTS, "text", "value", "message", "parts")
    returned = _returned(output) + leftovers(part)
    return [Block("result", None, name, returned, str(call_id or ""), failed=failed)]


def _returned(output: Any) -> list[Block]:
    """What a tool returned is its own. Only vendors' wrappers of text and media are opened."""
    parts = listed(output)
    if not any(map(_is_wrapper, parts)):
        return [] if output is None else [Block("other", output)]
    blocks = []
    for raw in parts:
        if not _is_wrapper(raw):
            blocks.append(Block("other", raw))
        elif raw["type"] in _MEDIA:
            blocks += read_media(dict(raw), OPAQUE)
        else:
            part = {key: value for key, value in raw.items() if key != "type"}
            text = pop_first(part, "text", "value")
            blocks += _returned(text) + leftovers(part, OPAQUE)
    return blocks


def _is_wrapper(part: Any) -> bool:
    if not isinstance(part, dict):
        return False
    kind = str(part.get("type"))
    if kind in _MEDIA:
        return _holds_bytes(part)
    if part.keys() == {"type", "value"}:
        return kind in ("text", "json", "content")
    return kind == "web_search_result" or (_READERS.get(kind) is _text and "text" in part)


def _holds_bytes(part: Part) -> bool:
    return any(
        _holds_bytes(value) if isinstance(value, dict) else is_bytes(key, value)
        for key, value in part.items()
    )


def read_media(part: Part, hidden: frozenset[str] = BOOKKEEPING) -> list[Block]:
    """A placeholder with all that describes the thing. A document of text is shown in it."""
    source, kind = dict(part), part.pop("type")
    for key in ("source", kind):
        if isinstance(part.get(key), dict):
            if part[key].get("type") in ("text", "content"):
                return [Block("other", None, "Document", _document(part, key, hidden))]
            part[key] = {name: value for name, value in part[key].items() if name != "type"}
            _unwrap(part, key)
    transcript = pop_first(part, "transcript", kind=str)
    described = {key: value for key, value in part.items() if not is_bytes(key, value)}
    blocks = [Block("media", source, _MEDIA[kind], leftovers(described, hidden))]
    if transcript:
        blocks.append(Block("text", transcript, "Transcript"))
    return blocks


def _document(part: Part, key: str, hidden: frozenset[str]) -> list[Block]:
    source = {name: value for name, value in part.pop(key).items() if name != "type"}
    text = _returned(pop_first(source, "data", "content"))
    return leftovers(part, hidden) + text + leftovers(source, hidden)


def _step(part: Part) -> list[Block]:
    del part["type"]
    return leftovers(part)


_CIPHERTEXT = ("redacted_thinking", "redacted-reasoning", "reasoning.encrypted")
_BUILT_IN_CALLS = (
    *("web_search_call", "file_search_call", "code_interpreter_call", "code_execution_call"),
    *("computer_call", "image_generation_call", "shell_call", "local_shell_call"),
    *("apply_patch_call", "tool_search_call"),
)
_MEDIA = {
    **dict.fromkeys(("image", "image_url", "input_image", "computer_screenshot"), "image"),
    **dict.fromkeys(("audio", "input_audio", "output_audio"), "audio"),
    **dict.fromkeys(("file", "input_file", "document", "media"), "file"),
    "video": "video",
}
_READERS: dict[str, Callable[[Part], list[Block]]] = {
    **dict.fromkeys(("text", "input_text", "output_text"), _text),
    **dict.fromkeys(("thinking", "reasoning", "reasoning.text", "reasoning.summary"), _reasoning),
    **dict.fromkeys(("summary_text", "reasoning_text", *_CIPHERTEXT), _reasoning),
    **dict.fromkeys(("function", "custom", "function_call", "custom_tool_call"), read_call),
    **dict.fromkeys(("tool_use", "tool_call", "server_tool_call", "mcp_call"), read_call),
    **dict.fromkeys(("tool-call", "tool-invocation", "dynamic-tool"), read_call),
    **dict.fromkeys(("invalid_tool_call", *_BUILT_IN_CALLS), read_call),
    **dict.fromkeys(("tool_result", "tool-result", "function_call_output"), read_result),
    **dict.fromkeys(("source-url", "source-document"), _citation),
    **dict.fromkeys(_MEDIA, read_media),
    "refusal": _refusal,
    "step-start": _step,
}

"""What neither a rater nor a judge is shown of a message: what names the system, and bookkeeping.

Keys are compared without case or underscores. These lists apply to a format's own envelope, and
never inside a tool's arguments or results.
"""

import re
from typing import Any


def plain_key(key: object) -> str:
    return str(key).replace("_", "").lower()


def _keys(names: str) -> frozenset[str]:
    return frozenset(map(plain_key, names.split()))


OPAQUE = _keys(
    """cache_control prompt_cache_breakpoint encrypted_content encrypted_index thought_signature
    provider_metadata provider_options call_provider_metadata result_provider_metadata
    experimental_provider_metadata response_metadata usage_metadata
    __openai_function_call_ids__ __gemini_function_call_thought_signatures__"""
)
"""Keys that mean nothing else anywhere, so they are hidden even in an unrecognised block."""

BOOKKEEPING = OPAQUE | _keys(
    """model model_name model_id model_version model_provider model_slug provider
    system_fingerprint service_tier signature extra_content internal
    usage token_usage token_count input_tokens output_tokens total_tokens prompt_tokens
    completion_tokens logprobs avg_logprobs logprobs_result
    id response_id request_id message_id source_id container_id container expires_at index
    finish_reason native_finish_reason stop_reason stop_sequence done_reason
    provider_executed tool_call_chunks chunk_position"""
)
"""Keys that are hidden in a message, and in a recognised block."""

OF_A_POSSIBLE_MESSAGE = BOOKKEEPING - _keys("id index signature provider usage container internal")
"""Keys that are hidden in a record which may be data, such as a list of a contract's parties."""

OF_A_RESPONSE = BOOKKEEPING | _keys(
    """object created created_at create_time completed_at previous_response_id sdk_http_response
    done total_duration load_duration prompt_eval_count prompt_eval_duration eval_count
    eval_duration temperature top_p top_logprobs parallel_tool_calls prompt_cache_key store"""
)
"""Keys that are hidden in the response or request around the messages."""

_ROUTINE: dict[str, tuple[object, ...]] = {
    "status": ("completed", "success"),
    "state": ("done", "call", "result", "input-available", "output-available", "output-error"),
    "source": ("input", "generate"),
    "caller": ({"type": "direct"},),
    "example": (False,),
    "detail": ("auto", "low", "high", "original"),
}
_DATA_URL = re.compile(r"data:[^,\s]*;base64,")
_BASE64 = re.compile(r"[A-Za-z0-9+/_\r\n-]{48,}={0,2}\s*")
_BYTES = _keys("data base64 bytes file_data image audio video document")


def is_empty(value: object) -> bool:
    return value is None or value in ("", [], {})


def without(hidden: frozenset[str], record: dict[str, Any]) -> dict[str, Any]:
    """`record` less its empty values and the `hidden` keys. Bookkeeping includes routine values,
    such as the status "completed"."""
    routine = {} if hidden == OPAQUE else _ROUTINE
    return {
        key: value
        for key, value in record.items()
        if not (is_empty(value) or plain_key(key) in hidden or value in routine.get(key, ()))
    }


def is_bytes(key: str, value: object) -> bool:
    """Whether a value within an image, a recording or a file is its encoded content."""
    if not isinstance(value, str):
        return False
    head = value[:2000]
    return bool(_DATA_URL.match(head) or (plain_key(key) in _BYTES and _BASE64.fullmatch(head)))

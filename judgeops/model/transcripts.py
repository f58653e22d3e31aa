"""An item's content as the plain text that a judge reads."""

import json
from typing import Any


def content_text(content: object) -> str:
    """Text as it is, chat messages as a transcript, and anything else as JSON."""
    if isinstance(content, str):
        return content
    if isinstance(content, list) and all(isinstance(m, dict) and "role" in m for m in content):
        return "\n\n".join(_message_text(message) for message in content)
    return json.dumps(content, ensure_ascii=False)


def excerpt(content: object, longest: int) -> str:
    """Both ends of a long text, since a chat's last turn and a probe's change are at its end."""
    text, half = content_text(content), longest // 2
    return text if len(text) <= longest else f"{text[:half]} […] {text[-half:]}"


def _message_text(message: dict[str, Any]) -> str:
    content = message.get("content")
    lines = [f"[{message['role']}]"]
    for part in content if isinstance(content, list) else [content]:
        text = part.get("text", part) if isinstance(part, dict) else part
        lines += [] if text is None else [content_text(text)]
    others = {key: value for key, value in message.items() if key not in ("role", "content")}
    return "\n".join(lines + [f"{key}: {content_text(v)}" for key, v in others.items() if v])

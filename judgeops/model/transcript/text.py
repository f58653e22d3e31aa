"""An item's content as plain text, for judges, excerpts and measures of style."""

from judgeops.model.transcript.formats import parse_messages
from judgeops.model.transcript.messages import Block, Message, written


def content_text(content: object, earlier: object = None) -> str:
    """Text as it is, messages as a transcript that continues `earlier`, and other data as JSON.

    Judges' verdicts depend on this text, so changing it must outdate their versions.
    """
    messages = [] if content == [] else parse_messages(content, earlier)
    if messages is None:
        return written(content)
    return "\n\n".join(map(_message_text, messages))


def as_data(content: object) -> object:
    """A transcript as records of `role` and `content` that hold what raters get, for a template or
    a function to walk. Anything else as it is."""
    messages = parse_messages(content)
    if messages is None:
        return content
    return [
        {"role": message.speaker, "content": "\n".join(map(_block_text, message.blocks))}
        for message in messages
    ]


def reads_as_in_first_format(content: object) -> bool:
    """Whether stored format 0001 wrote this content into prompts as `content_text` does."""
    if isinstance(content, list) and all(isinstance(m, dict) and "role" in m for m in content):
        return all(
            message.keys() == {"role", "content"}
            and message["role"] in ("system", "developer", "user", "assistant")
            and isinstance(message["content"], str)
            for message in content
        )
    return parse_messages(content) is None


def excerpt(content: object, earlier: object = None, *, longest: int) -> str:
    """Both ends of a long text, since a chat's last turn and a probe's change are at its end."""
    text, half = content_text(content, earlier), longest // 2
    return text if len(text) <= longest else f"{text[:half]} […] {text[-half:]}"


def last_words(content: object, role: str | None = None) -> str:
    """What was said in the last message that says anything. Failing that, the whole content."""
    return "\n".join(last_texts(content, role)) or content_text(content)


def last_texts(content: object, role: str | None = None) -> list[str]:
    """The texts of a transcript's last message that has any. `role` passes over other speakers."""
    for message in reversed(parse_messages(content) or []):
        texts = [block.value for block in message.blocks if block.kind == "text" and block.value]
        if texts and (role is None or message.role in (role, "")):
            return texts
    return []


def _message_text(message: Message) -> str:
    heading = [f"[{message.speaker}]"] if message.speaker else []
    return "\n".join([*heading, *map(_block_text, message.blocks)])


def _block_text(block: Block) -> str:
    text = block.text()
    lines = [] if text is None else [text]
    lines += map(_block_text, block.inner)
    if not block.title:
        return "\n".join(lines)
    if block.image:
        return "\n".join([block.image.marker, *lines])
    if block.kind == "other" and len(lines) == 1 and "\n" not in lines[0]:
        return f"{block.title}: {lines[0]}"
    return "\n".join([f"[{block.title}]", *lines, "[end]"])

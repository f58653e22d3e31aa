"""A transcript as the steps that a rater moves between and marks.

Stored marks count these steps and the characters of their `text`, so both are part of the stored
format, and a test pins them.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from judgeops.model.transcript.formats import parse_messages, transcript_records
from judgeops.model.transcript.messages import Block, Message


@dataclass(slots=True)
class Step:
    """What one speaker says at a stretch, or a tool call with its result. Text or data that is no
    transcript is a single step without a `number`."""

    number: int | None
    message: Message
    blocks: list[Block]

    @property
    def title(self) -> str:
        first = self.blocks[0]
        return first.title if first.kind in ("call", "result") else self.message.speaker

    @property
    def text(self) -> str:
        """The blocks' texts as a judge reads them, without titles, joined by line breaks."""
        texts = (block.text() for block in all_blocks(self.blocks))
        return "\n".join(text for text in texts if text is not None)


def all_blocks(blocks: Iterable[Block]) -> Iterator[Block]:
    """Each block, followed by those within it."""
    for block in blocks:
        yield block
        yield from all_blocks(block.inner)


def steps_of(content: object, earlier: object = None) -> list[Step]:
    """A result joins its call, unless the conversation went on between the two, or a speaker
    of its own gave it."""
    messages = parse_messages(content, earlier)
    if messages is None:
        is_text = content is None or isinstance(content, str)
        block = Block("text", content or "") if is_text else Block("other", content)
        return [Step(None, Message("", [block]), [block])]
    if len(messages) == 1 and transcript_records(content) is None:  # text or data with images
        return [Step(None, messages[0], messages[0].blocks)]
    steps: list[Step] = []
    waiting: dict[int | None, Step] = {}
    answered = False
    for message in messages:
        if message.blocks and message.blocks[0].kind not in ("call", "result"):
            waiting.clear()
        step = None
        for block in message.blocks:
            if block.kind == "result":
                call, answered = waiting.pop(block.number, None), True
                is_plain = message.speaker in ("", "tool", "user")
                step = call if call and (is_plain or call.message is message) else None
            elif block.kind == "call" or (step and _is_tool(step) and _is_said(block)):
                step = None
            if step is None:
                steps.append(step := Step(len(steps) + 1, message, []))
            step.blocks.append(block)
            if block.kind == "call":
                if answered:
                    waiting.clear()
                waiting[block.number], answered = step, False
    return steps


def _is_tool(step: Step) -> bool:
    return step.blocks[0].kind in ("call", "result")


def _is_said(block: Block) -> bool:
    return block.kind not in ("other", "error", "citation")

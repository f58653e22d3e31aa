"""The images in an item's content, and which of them raters and judges get."""

from collections.abc import Iterable, Iterator

import orjson

from judgeops.model.definition import SetDefinition
from judgeops.model.evidence import field_values, fields_for_raters
from judgeops.model.records import Item, item_size
from judgeops.model.transcript.formats import parse_messages
from judgeops.model.transcript.images import Image, may_embed_images
from judgeops.model.transcript.messages import Block


def may_hold_images(content: object) -> bool:
    """A test that is far quicker than reading a transcript."""
    if not isinstance(content, str):
        if not isinstance(content, (list, dict)):
            return False
        try:
            content = orjson.dumps(content).decode()
        except orjson.JSONEncodeError:
            return True
    return "image" in content or "computer_screenshot" in content or may_embed_images(content)


def images_in(*contents: object) -> list[Image]:
    """In the order shown."""
    messages = (
        message
        for content in contents
        if may_hold_images(content)
        for message in parse_messages(content) or ()
    )
    return [image for message in messages for image in _of_blocks(message.blocks)]


def _of_blocks(blocks: Iterable[Block]) -> Iterator[Image]:
    for block in blocks:
        if block.image:
            yield block.image
        yield from _of_blocks(block.inner)


def all_images(item: Item) -> list[Image]:
    contents = (*_texts(item), *item.fields.values())
    return images_in(*contents) if may_hold_images(list(contents)) else []


def shown_images(item: Item, definition: SetDefinition) -> list[Image]:
    """Those that are evidence for some criterion."""
    names = fields_for_raters(definition, definition.criteria.values())
    return images_in(*_texts(item), *field_values(item.fields, names).values())


def size_without_images(item: Item) -> int:
    """About how much there is to read."""
    return item_size(item) - sum(len(image.source) for image in all_images(item))


def _texts(item: Item) -> tuple[object, ...]:
    return item.input, item.reference, item.output, item.output_b

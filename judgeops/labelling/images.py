"""Give an item's images to those who may see the item, and to nobody else."""

from collections.abc import Iterable

from sqlalchemy.exc import NoResultFound

from judgeops.access import Actor
from judgeops.errors import InputError, NotFoundError
from judgeops.holdout.items import show_item
from judgeops.holdout.visibility import may_label_holdout
from judgeops.labelling import leases
from judgeops.labelling.cards import item_at
from judgeops.labelling.claims import open_catalogue
from judgeops.labelling.guide import read_guide
from judgeops.model.item_images import images_in, shown_images
from judgeops.model.pictures import Picture, picture_of
from judgeops.model.transcript.images import Image
from judgeops.sets.opening import stored_set
from judgeops.workspace import Workspace


def leased_image(workspace: Workspace, actor: Actor, handle: str, key: str) -> Picture:
    """Of an item that the rater was given. They can go back to it, so its lease may be over."""
    with workspace.db.read() as session:
        connection = session.connection()
        catalogue, _ = open_catalogue(workspace, connection, actor.name)
        lease = leases.find_lease(connection, actor.name, handle) if handle.isprintable() else None
        if lease is None or (lease.holdout and not may_label_holdout(actor)):
            raise _no_such_image()
        item = item_at(connection, lease.set_id, lease.position)
    return _picture(shown_images(item, catalogue.definitions[lease.set_id]), key)


def precedent_image(workspace: Workspace, actor: Actor, guide: int, key: str) -> Picture:
    found: list[Image] = []

    def collect(content: object, *_: object) -> str:
        found.extend(image for image in images_in(content) if image.key == key)
        return ""

    read_guide(workspace, actor, guide, collect)
    return _picture(found, key)


def item_image(workspace: Workspace, actor: Actor, name: str, item_id: str, key: str) -> Picture:
    item = show_item(workspace, actor, name, item_id)
    texts = item.input, item.output, item.output_b, item.reference
    return _picture(images_in(*texts, *item.fields.values()), key)


def disputed_image(
    workspace: Workspace, actor: Actor, name: str, position: int, key: str
) -> Picture:
    """A dispute may be over a referred output, which has a position and no id."""
    actor.require("lead", "adjudicate")
    stored = stored_set(workspace, name)
    try:
        with workspace.db.read() as session:
            item = item_at(session.connection(), stored.id, position)
    except NoResultFound:
        raise _no_such_image() from None
    return _picture(shown_images(item, stored.definition), key)


def _picture(images: Iterable[Image], key: str) -> Picture:
    if (image := next((image for image in images if image.key == key), None)) is None:
        raise _no_such_image()
    try:
        return picture_of(image)
    except InputError as error:
        raise NotFoundError(f"The image {error}.") from None


def _no_such_image() -> NotFoundError:
    return NotFoundError("No item that you may see has this image.")

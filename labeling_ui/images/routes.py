"""Serve images. Each route gives those of items that its page may show."""

from flask import Response

from judgeops.labelling import images
from judgeops.model.pictures import Picture
from labeling_ui.routing import actor, allow, feature, workspace

blueprint = feature("images", __name__)


@blueprint.get("/rate/images/card/<handle>/<key>")
@allow("rater")
def of_card(handle: str, key: str) -> Response:
    return _response(images.leased_image(workspace(), actor(), handle, key))


@blueprint.get("/rate/images/guide/<int:guide>/<key>")
@allow("rater")
def of_guide(guide: int, key: str) -> Response:
    return _response(images.precedent_image(workspace(), actor(), guide, key))


@blueprint.get("/sets/<name>/images/item/<item_id>/<key>")
@allow("developer")
def of_item(name: str, item_id: str, key: str) -> Response:
    return _response(images.item_image(workspace(), actor(), name, item_id, key))


@blueprint.get("/sets/<name>/images/dispute/<int(max=2147483647):position>/<key>")
@allow("lead")
def of_dispute(name: str, position: int, key: str) -> Response:
    return _response(images.disputed_image(workspace(), actor(), name, position, key))


def _response(picture: Picture) -> Response:
    """The guard adds `nosniff`, and `no-store`, so that no browser keeps an erased image."""
    headers = {"Cross-Origin-Resource-Policy": "same-origin"}
    return Response(picture.data, mimetype=picture.media_type, headers=headers)

"""An image as HTML. It has no address: images.js takes that from the page around it."""

from markupsafe import Markup

from judgeops.errors import InputError
from judgeops.model.pictures import size_of
from judgeops.model.transcript.images import Image

_FIGURE = Markup(
    '<item-image data-key="{}" data-width="{}" data-height="{}">'
    '<span class="notice warn">This image has not loaded yet.</span></item-image>'
)
_ABSENT = Markup(
    '<div class="notice warn">An image belongs here and cannot be shown: it {}. '
    "If the answer depends on it, you cannot tell.</div>"
)


def image_html(image: Image) -> Markup:
    try:
        return _FIGURE.format(image.key, *size_of(image))
    except InputError as error:
        return _ABSENT.format(str(error))

"""Decode an image, check it against the limits, and encode its pixels for a rater or a judge."""

import base64
import binascii
import io
import threading
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from judgeops import size_limits
from judgeops.errors import InputError, LimitError
from judgeops.model.transcript.images import Image

if TYPE_CHECKING:
    import PIL.Image

FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
_SENT_BYTES = 3_750_000
"""As base64 this is 5 MB, the most that Anthropic takes."""
_ORIENTATION, _TURNED = 0x112, (5, 6, 7, 8)
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError)
_DECODING = threading.Semaphore(2)
"""Bounds memory, since the pixels of the largest image take 100 MB."""


class Picture(NamedTuple):
    """An image's pixels in a new file, which has none of the first one's metadata."""

    media_type: str
    data: bytes

    @property
    def encoded(self) -> str:
        return base64.b64encode(self.data).decode()


def size_of(image: Image) -> tuple[int, int]:
    """The width and height as shown, from the header alone. Like the other functions here, it
    raises an `InputError` whose message completes the sentence "The image ..."."""
    opened = _opened(image)
    with suppress(*_DAMAGE):
        if "exif" in opened.info and opened.getexif().get(_ORIENTATION) in _TURNED:
            return opened.height, opened.width
    return opened.size


def check(image: Image) -> None:
    with _DECODING:
        _decoded(image)


def can_be_shown(image: Image) -> bool:
    try:
        check(image)
    except InputError:
        return False
    return True


@lru_cache(maxsize=16)
def picture_of(image: Image, longest: int = size_limits.IMAGE_SIDE) -> Picture:
    """Upright, in sRGB, and at most `longest` pixels a side. Only a JPEG, or a picture that would
    be too large as a PNG, is compressed with loss."""
    from PIL import ImageOps

    with _DECODING:
        pixels = _decoded(image)
        is_jpeg = pixels.format in ("JPEG", "MPO")
        with suppress(*_DAMAGE):
            ImageOps.exif_transpose(pixels, in_place=True)
        pixels = _in_srgb(pixels)
        pixels.thumbnail((longest, longest))
        pixels.info = {}
        if not is_jpeg and len(data := _saved(pixels, "PNG", compress_level=2)) <= _SENT_BYTES:
            return Picture("image/png", data)
        pixels = _on_white(pixels)
        data = _saved(pixels, "JPEG", quality=95, subsampling=0)
        while len(data) > _SENT_BYTES:
            if len(data := _saved(pixels, "JPEG", quality=85)) > _SENT_BYTES:
                pixels.thumbnail((pixels.width * 3 // 4 or 1, pixels.height * 3 // 4 or 1))
        return Picture("image/jpeg", data)


def _opened(image: Image) -> "PIL.Image.Image":
    import PIL.Image

    if not image.inline:
        raise InputError("is not in the item, and judgeops fetches no address")
    try:
        data = base64.b64decode(f"{image.encoded}==", altchars=b"-_")
    except (binascii.Error, ValueError):
        raise InputError("is not valid base64") from None
    if len(data) > size_limits.IMAGE_BYTES:
        raise too_large()
    too_many_pixels = LimitError(
        f"is beyond the limit of {size_limits.IMAGE_PIXELS // 10**6} million pixels, or "
        f"{size_limits.IMAGE_SIDE:,} a side"
    )
    try:
        opened = PIL.Image.open(io.BytesIO(data), formats=FORMATS)
    except (PIL.Image.DecompressionBombError, PIL.Image.DecompressionBombWarning):
        raise too_many_pixels from None
    except _DAMAGE:
        raise InputError("is damaged, or is not a PNG, JPEG, GIF or WebP file") from None
    width, height = opened.size
    if width * height > size_limits.IMAGE_PIXELS or max(width, height) > size_limits.IMAGE_SIDE:
        raise too_many_pixels
    return opened


def too_large() -> LimitError:
    return LimitError(f"is larger than the limit of {size_limits.IMAGE_BYTES // 2**20} MiB")


def _decoded(image: Image) -> "PIL.Image.Image":
    pixels = _opened(image)
    try:
        # A phone's JPEG can hold further frames, such as a depth map, which no viewer shows.
        is_animated = pixels.format != "MPO" and getattr(pixels, "is_animated", False)
        pixels.load()
    except (*_DAMAGE, IndexError):
        raise InputError("is damaged or cut short") from None
    if is_animated:
        raise InputError("is animated, and a judge would see only its first frame")
    return pixels


def _in_srgb(pixels: "PIL.Image.Image") -> "PIL.Image.Image":
    from PIL import ImageCms

    profile = pixels.info.get("icc_profile")
    if pixels.mode.startswith("I"):  # 16 bits of grey, which a plain conversion would clip
        pixels = pixels.point(lambda value: value / 256)
    mode = "RGBA" if pixels.has_transparency_data else "RGB"
    if profile and pixels.mode in (mode, "CMYK"):
        with suppress(ImageCms.PyCMSError):
            source, srgb = io.BytesIO(profile), ImageCms.createProfile("sRGB")
            pixels = ImageCms.profileToProfile(pixels, source, srgb, outputMode=mode) or pixels
    return pixels.convert(mode)


def _on_white(pixels: "PIL.Image.Image") -> "PIL.Image.Image":
    import PIL.Image

    if pixels.mode == "RGB":
        return pixels
    white = PIL.Image.new("RGB", pixels.size, "white")
    white.paste(pixels, mask=pixels)
    return white


def _saved(pixels: "PIL.Image.Image", kind: str, **options: int) -> bytes:
    file = io.BytesIO()
    pixels.save(file, kind, **options)
    return file.getvalue()

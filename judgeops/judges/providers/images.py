"""Tell when a judge would miss an image, so that it refuses the item instead of grading it.

Some servers drop the images that their model cannot take, or all but one, and answer anyway. So
before the first prompt with n images, two short prompts are sent, with n - 1 and n test images.
The count of prompt tokens must grow by an image's worth.
"""

import base64
import io
import secrets
import threading
from collections.abc import Callable, Iterable
from dataclasses import replace

from judgeops.errors import InputError
from judgeops.judges.calls import OUTAGES, Attempt
from judgeops.judges.prompts import Prompt
from judgeops.model.pictures import picture_of, size_of
from judgeops.model.transcript.images import Image

_TEST_SIDE = 448
_MIN_TOKENS = 48
"""Common models spend 64 tokens or more on a test image. A gateway's note that it left an image
out takes fewer."""
_PIXELS_PER_TOKEN, _MOST_TOKENS = 750, 1600
"""From Anthropic's guide to vision. Other vendors' counts are mostly of the same order."""
_OVERRIDE = "If you know that the model reads them, give its endpoint `images = true`."


def refused(cause: str) -> Attempt:
    return Attempt(problem="images", detail=f"The judge cannot be shown the images. {cause}")


def unusable(images: Iterable[Image]) -> str | None:
    """What is wrong with the first image that no judge can be sent."""
    for number, image in enumerate(images, start=1):
        try:
            picture_of(image)
        except InputError as error:
            return f"Image {number} {error}."
    return None


def image_tokens(image: Image) -> int:
    try:
        width, height = size_of(image)
    except InputError:
        return 0
    return min(width * height // _PIXELS_PER_TOKEN + 1, _MOST_TOKENS)


class ImageTest:
    """For one use of a judge. A server that reads n images is taken to read fewer too."""

    def __init__(self) -> None:
        self._tokens: dict[int, int] = {}  # by the number of test images
        self._most_read = 0
        self._failures: dict[int, str] = {}
        self._lock = threading.Lock()

    def failure(self, count: int) -> str | None:
        return next((why for least, why in list(self._failures.items()) if count >= least), None)

    def step(self, prompt: Prompt, send: Callable[[Prompt], Attempt]) -> Attempt | None:
        """None once the prompt may be sent. Otherwise the outcome of one request of the test."""
        count = len(prompt.shown_images)
        if count <= self._most_read:
            return None
        with self._lock:
            if count <= self._most_read:
                return None
            if cause := self.failure(count):
                return refused(cause)
            sent = count - 1 if count in self._tokens else count
            reply = send(_test_prompt(prompt, sent))
            if reply.input_tokens:
                self._record(count, sent, reply.input_tokens)
            elif reply.then != "done" or reply.problem in OUTAGES:
                return replace(reply, value=None)
            elif reply.problem == "images":
                self._failures[count] = reply.detail.removeprefix(refused("").detail)
            elif reply.problem == "rejected":
                self._failures[count] = f"The server rejected a test of them. {reply.detail}"
            else:
                self._failures[1] = (
                    f"The server counts no tokens, so it may drop them unnoticed. {_OVERRIDE}"
                )
            cause = self.failure(count)
        outcome = refused(cause or "The test of whether it reads them was not finished.")
        outcome.input_tokens, outcome.output_tokens = reply.input_tokens, reply.output_tokens
        return outcome if cause else replace(outcome, problem="not_asked", then="resend")

    def _record(self, count: int, sent: int, tokens: int) -> None:
        self._tokens[sent] = tokens
        if count - 1 not in self._tokens:
            return
        if (growth := self._tokens[count] - self._tokens[count - 1]) >= _MIN_TOKENS:
            self._most_read = count
        else:
            self._failures[count] = (
                f"The server seems to drop them: in a test, image {count} of {count} added "
                f"{growth} tokens to the prompt. {_OVERRIDE}"
            )


def _test_prompt(prompt: Prompt, count: int) -> Prompt:
    """It begins with random digits, so that no cache lowers its count. Each is one token."""
    digits = " ".join(secrets.choice("123456789") for _ in range(12))
    images = [_test_image(number) for number in range(count)]
    user = "".join(image.marker for image in images) + 'Reply with the JSON {"reason": "ok"}.'
    system = f"{digits}. This is a test of the connection. Reply very briefly."
    return replace(prompt, system=system, user=user, images={it.key: it for it in images})


def _test_image(number: int) -> Image:
    import PIL.Image

    file = io.BytesIO()
    PIL.Image.new("RGB", (_TEST_SIDE, _TEST_SIDE), (number % 256, 128, 200)).save(file, "PNG")
    return Image(base64.b64encode(file.getvalue()).decode(), inline=True)

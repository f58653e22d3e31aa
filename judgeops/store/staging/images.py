"""Check the images of the items that an import adds."""

from judgeops import size_limits
from judgeops.errors import InputError, LimitError, listed, quoted
from judgeops.model.definition import SetDefinition
from judgeops.model.item_images import all_images, images_in, shown_images
from judgeops.model.pictures import check
from judgeops.model.records import Item


class ImageChecker:
    """An `exported` item was stored once, perhaps by a release without these limits, so it is
    taken as it is. A rater is told if its image cannot be shown, and a judge refuses it."""

    def __init__(self, definition: SetDefinition, *, exported: bool) -> None:
        self._definition, self._exported = definition, exported
        self._absent, self._first_absent = 0, ""
        self._unshown_fields: set[str] = set()
        self._checked: set[str] = set()

    def item(self, item: Item) -> None:
        if not (images := all_images(item)):
            return
        shown = shown_images(item, self._definition)
        if not all(image.inline for image in shown):
            self._absent, self._first_absent = self._absent + 1, self._first_absent or item.id
        if len(shown) < len(images):
            self._unshown_fields.update(
                name for name, value in item.fields.items() if set(images_in(value)) - set(shown)
            )
        if self._exported:
            return
        where = f"{item.origin}: " if item.origin.file else ""
        if len(shown) > size_limits.ITEM_IMAGES:
            raise LimitError(
                f"{where}The item {quoted(item.id)} has {len(shown)} images, and the limit is "
                f"{size_limits.ITEM_IMAGES}. Leave out those that do not matter."
            )
        for number, image in enumerate(shown, start=1):
            if image.inline and image.key not in self._checked:
                try:
                    check(image)
                except InputError as error:
                    which = f"Image {number} of the item {quoted(item.id)}"
                    raise type(error)(f"{where}{which} {error}. Replace it.") from None
                self._checked.add(image.key)

    @property
    def notes(self) -> list[str]:
        notes = []
        if self._absent:
            items = f"{self._absent:,} items have" if self._absent > 1 else "1 item has"
            notes.append(
                f"{items} an image that is only an address or a name, first "
                f"{quoted(self._first_absent)}. judgeops fetches nothing, so raters cannot see "
                "such an image and judges refuse its item. Put the image itself in the item."
            )
        if self._unshown_fields:
            notes.append(
                "Neither raters nor judges get the images in "
                f"{listed(sorted(self._unshown_fields))}. To show a field, list it under the "
                "criterion's `show`."
            )
        return notes

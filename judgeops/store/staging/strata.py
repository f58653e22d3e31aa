"""Keep each declared field of a set within the limit on strata, over all of its imports."""

from collections.abc import Mapping

from judgeops import size_limits
from judgeops.errors import LimitError, quoted
from judgeops.model.categories import as_text, category_name
from judgeops.model.definition import SetDefinition
from judgeops.model.identity import fold
from judgeops.model.pool_building import field_value
from judgeops.model.records import Origin
from judgeops.store.snapshots import load_field
from judgeops.store.staging.area import Area


class StrataLimit:
    """Beyond the limit, a set could be neither reported nor monitored. `definition` is what the
    set's becomes, and a field that it newly declares is checked at once."""

    def __init__(self, area: Area, definition: SetDefinition) -> None:
        self._area, self._fields = area, definition.strata
        self._names: dict[str, set[str]] = {}
        declared = set(map(fold, area.set.definition.strata))
        for field in self._fields:
            if fold(field) not in declared and len(self._known(field)) > size_limits.STRATA:
                raise LimitError(
                    f"The field {quoted(field)} has {len(self._known(field)):,} different values, "
                    f"and the limit is {size_limits.STRATA} strata. Choose a field that groups "
                    "items."
                )

    def count(self, fields: Mapping[str, object], origin: Origin) -> None:
        """Count the fields of an item that is new, or has gained some."""
        for field in self._fields:
            value, names = as_text(field_value(fields, field)), self._known(field)
            if value in names or (name := fold(category_name(value))) in names:
                continue
            names.add(name)
            if len(names) > size_limits.STRATA:
                where = f"{origin}: with" if origin.file else "With"
                raise LimitError(
                    f"{where} {quoted(value)}, the field {quoted(field)} is beyond the limit of "
                    f"{size_limits.STRATA} strata. Give rare values one name, such as `other`, or "
                    "choose a field that groups items."
                )

    def _known(self, field: str) -> set[str]:
        if field not in self._names:
            with self._area.database.read() as session:
                names = load_field(session, self._area.set, field).names
            self._names[field] = set(map(fold, names))
        return self._names[field]

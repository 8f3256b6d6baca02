"""Keys for a Django model, which start above the highest key in its table."""

from functools import partial

from django.apps import apps
from django.db import connections, router
from django.db.models import Max

from .allocators import Allocator
from .client import Idgen
from .words import Word


class Keys:
    """A segment allocator for an integer field, which `column` names as "app.Model.field"."""

    def __init__(
        self, ids: Idgen, name: str, step: int, *definition: Word, column: str
    ) -> None:
        if column.count(".") != 2:
            raise ValueError(f'write the column as "app.Model.field", not {column!r}')
        self._ids, self._name, self._column = ids, name, column
        self._new_allocator = partial(ids.segment_allocator, name, step, *definition)
        self._allocator: Allocator | None = None

    def next(self) -> int:
        if self._allocator:
            return self._allocator.next()
        # Read the column before taking the key. A row with a higher key then cannot be
        # from another process that has just used this generator, so ADVANCE is needed
        # only for rows that got their keys in another way.
        highest = self._read_highest()
        allocator = self._new_allocator()
        key = allocator.next()
        while highest and key <= highest and self._ids._is_plain_sequence(self._name):
            self._ids.advance(self._name, highest)
            allocator = self._new_allocator()
            key = allocator.next()
        if highest is not None:
            self._allocator = allocator
        return key

    def _read_highest(self) -> int | None:
        """Returns the column's highest value, or None if the column does not exist yet.

        The migration that creates the column may itself ask for a default value.
        """
        label, field = self._column.rsplit(".", 1)
        model = apps.get_model(label)
        database, table = router.db_for_write(model), model._meta.db_table
        column = getattr(model._meta.get_field(field), "column", None)
        connection = connections[database]
        with connection.cursor() as cursor:
            if table not in connection.introspection.table_names(cursor, True):
                return None
            columns = connection.introspection.get_table_description(cursor, table)
        if all(each.name != column for each in columns):
            return None
        # The default manager may hide rows.
        rows = model._base_manager.using(database)
        return int(rows.aggregate(highest=Max(field))["highest"] or 0)

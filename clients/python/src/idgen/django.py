"""Keys for a Django model, above the rows that it has."""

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
        # The column is read before the key is taken, so ADVANCE is needed only for rows from elsewhere.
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
        """None before the migration that makes the column, which may itself ask for a default."""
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

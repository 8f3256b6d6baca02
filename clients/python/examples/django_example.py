"""A Django model whose key comes from idgen. Usage: django_example.py PORT"""

import sys

import django
from django.conf import settings
from django.db import connection, models
from redis import Redis

from idgen import Idgen

settings.configure(
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    IDGEN_URL=f"redis://127.0.0.1:{sys.argv[1]}",
)
django.setup()

order_ids = Idgen(Redis.from_url(settings.IDGEN_URL)).segment_allocator("order", 1000)


def next_order_id() -> int:
    return order_ids.next()


class Order(models.Model):
    # Only the plugin of django-stubs can infer a field's type.
    id = models.BigIntegerField(primary_key=True, default=next_order_id, editable=False)  # type: ignore[var-annotated]

    class Meta:
        app_label = "shop"


with connection.schema_editor() as editor:
    editor.create_model(Order)
Order.objects.create()
Order.objects.bulk_create([Order(), Order()])
print(*Order.objects.order_by("id").values_list("id", flat=True))

"""A Django model whose key comes from idgen. Usage: django_example.py [OLD KEY] USER PORT"""

import sys

import django
from django.apps import AppConfig
from django.conf import settings
from django.db import connection, models
from redis import Redis

from idgen import Idgen
from idgen.django import Keys


class Shop(AppConfig):
    name, label = "__main__", "shop"


settings.configure(
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    IDGEN_URL=f"redis://{sys.argv[-2]}:any@127.0.0.1:{sys.argv[-1]}",
    INSTALLED_APPS=["__main__.Shop"],
)
django.setup()

ids = Idgen(Redis.from_url(settings.IDGEN_URL))
order_ids = Keys(ids, "order", 1000, column="shop.Order.id")


def next_order_id() -> int:
    return order_ids.next()


class Order(models.Model):
    # Only the plugin of django-stubs can infer a field's type.
    id = models.BigIntegerField(primary_key=True, default=next_order_id, editable=False)  # type: ignore[var-annotated]

    class Meta:
        app_label = "shop"


with connection.schema_editor() as editor:
    editor.create_model(Order)
for old_key in sys.argv[1:-2]:
    Order.objects.create(id=old_key)
Order.objects.create()
Order.objects.bulk_create([Order(), Order()])
print(*Order.objects.order_by("id").values_list("id", flat=True))

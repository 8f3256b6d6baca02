"""Django's own cache and django-redis, which know nothing of idgen.

Each thread prints a label, and an ID or "error".
"""

import sys
import threading
import time

from django.conf import settings
from django.core.cache import caches

BACKENDS = {
    "Django": "django.core.cache.backends.redis.RedisCache",
    "django-redis": "django_redis.cache.RedisCache",
}
LOCATION = f"redis://127.0.0.1:{sys.argv[1]}"
settings.configure(
    CACHES={
        label: {"BACKEND": backend, "LOCATION": LOCATION}
        for label, backend in BACKENDS.items()
    }
)


def take(label):
    cache, key = caches[label], f"id:{label}"
    while True:
        time.sleep(0.01)
        try:
            cache.add(key, 0, timeout=None)
            outcome = cache.incr(key)
        except Exception:  # noqa: BLE001
            outcome = "error"
        sys.stdout.write(f"{label} {outcome}\n")
        sys.stdout.flush()


# A cache imports redis-py at its first call. Threads that do so at once can leave it half imported for good.
for each in BACKENDS:
    caches[each].get("anything")
for each in [*BACKENDS] * 3:
    threading.Thread(target=take, args=[each]).start()

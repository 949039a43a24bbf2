import atexit
import gc
import os
from importlib import import_module

import django
from django.conf import settings
from django.core.signals import request_started

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "memoryhub.settings")
django.setup(set_prefix=False)

from memoryhub.operations.connections import spare_health_check  # noqa: E402  These need the models.
from memoryhub.operations.traffic import CountingHandler  # noqa: E402

application = CountingHandler()
atexit.register(application.meter.save)
request_started.connect(spare_health_check)

# Before gunicorn forks, except on macOS, so that web processes share the views' memory and a new one answers at once.
import_module(settings.ROOT_URLCONF)
gc.freeze()

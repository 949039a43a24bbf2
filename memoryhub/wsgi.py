import atexit
import gc
import os
from importlib import import_module

import django
from django.conf import settings

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "memoryhub.settings")
django.setup(set_prefix=False)

from memoryhub.operations.traffic import CountingHandler  # noqa: E402  It needs the models.

application = CountingHandler()
atexit.register(application.meter.save)

# Before gunicorn forks, except on macOS, so that web processes share the views' memory and a new one answers at once.
import_module(settings.ROOT_URLCONF)
gc.freeze()

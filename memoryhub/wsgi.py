import atexit
import gc
import os
from importlib import import_module

import django
from django.conf import settings

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "memoryhub.settings")
django.setup(set_prefix=False)

from memoryhub.jobs.kinds import job_kinds  # noqa: E402  These need the models.
from memoryhub.operations.traffic import CountingHandler  # noqa: E402
from memoryhub.search import query_dates  # noqa: E402

application = CountingHandler()
atexit.register(application.meter.save)

# Loading everything before gunicorn forks lets web processes share the memory, and a new one answer at once.
import_module(settings.ROOT_URLCONF)
job_kinds()
query_dates.prepare()
gc.freeze()

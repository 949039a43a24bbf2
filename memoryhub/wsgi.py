import os

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "memoryhub.settings")
django.setup(set_prefix=False)

from memoryhub.operations.traffic import CountingHandler  # noqa: E402  It needs the models.

application = CountingHandler()

import gc
import logging.config
import os

from celery import Celery, signals
from django.conf import settings

from memoryhub.jobs.wake_workers import broker_settings

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "memoryhub.settings")
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")  # Django's checks import every view, which a worker never needs.

app = Celery("memoryhub", include=[f"{__package__}.tasks"])
app.conf.update(
    **broker_settings(settings.REDIS_URL),
    beat_scheduler=f"{__package__}.scheduler:Scheduler",
    beat_schedule={
        name: {"task": f"memoryhub.{name}", "schedule": seconds, "options": {"expires": 5 * seconds}}
        for name, seconds in {"every_two_seconds": 2, "every_minute": 60}.items()
    },
    broker_connection_max_retries=None,
    task_ignore_result=True,
)


@signals.setup_logging.connect
def _log_as_the_hub_does(**options: object) -> None:
    """Celery would put its own formatter in place of ours, and write errors that quote memories."""
    logging.config.dictConfig(settings.LOGGING)
    logging.getLogger("memoryhub.jobs.runner").setLevel(logging.INFO)  # It names each job that runs.


@signals.worker_ready.connect
def _freeze_loaded_objects(**options: object) -> None:
    """Spare the garbage collector from walking the loaded modules again and again during a large job."""
    gc.freeze()

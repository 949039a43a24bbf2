from datetime import timedelta

from django.utils import timezone

from memoryhub.jobs.kinds import Progress, Result, job_kind
from memoryhub.jobs.models import Job
from memoryhub.jobs.queries import queued_within
from memoryhub.ledger.models import Sighting
from memoryhub.review import scan_job
from memoryhub.review.queries import failed_detectors
from memoryhub.spaces.models import Space

SCAN_EVERY = timedelta(hours=1)
DETECT_AFTER_WRITES_FOR = timedelta(minutes=2)


def _needs_a_scan(space: Space) -> bool:
    return not queued_within(space, "scan", SCAN_EVERY)


def _needs_the_detectors(space: Space) -> bool:
    """After recent writes, and while writes wait for a detector that has failed. A whole scan runs them too."""
    recent_writes = Sighting.objects.filter(space=space, at__gt=timezone.now() - DETECT_AFTER_WRITES_FOR)
    return not _needs_a_scan(space) and (recent_writes.exists() or failed_detectors(space).exists())


@job_kind("scan", label="Scan", is_due=_needs_a_scan)
def scan(job: Job, progress: Progress) -> Result:
    return scan_job.scan(job.space, progress, **job.arguments)


@job_kind("detect", label="Looking for flags", is_due=_needs_the_detectors)
def detect(job: Job, progress: Progress) -> Result:
    return scan_job.detect(job.space, progress)

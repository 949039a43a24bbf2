"""Every kind of job: those of the packages above, and this one's."""

from memoryhub.importers import uploads
from memoryhub.jobs.models import JobKind
from memoryhub.jobs.runner import Handler
from memoryhub.operations import handlers as curation

HANDLERS: dict[str, Handler] = curation.HANDLERS | {
    JobKind.DRY_RUN: uploads.dry_run,
    JobKind.IMPORT: uploads.import_upload,
}

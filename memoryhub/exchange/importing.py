"""Importing a file: good rows are kept, bad ones are reported by line, and a second import changes nothing."""

from memoryhub.errors import Invalid
from memoryhub.exchange.formats import format_of
from memoryhub.exchange.runs import Report, Run
from memoryhub.exchange.source import Source
from memoryhub.jobs.actions import request_upkeep
from memoryhub.jobs.models import JobKind
from memoryhub.ledger.models import Batch


def import_file(source: Source, run: Run) -> Report:
    format, report = format_of(source), run.report
    report.format, report.encoding = format.name, source.encoding
    try:
        format.load(source, run)
    except Invalid as refusal:
        if _conclude(run):
            raise Invalid(f"{refusal} Rows imported before that: {report.read - report.failed:,}.") from None
        raise
    _conclude(run)
    return report


def _conclude(run: Run) -> bool:
    """Whether anything was changed."""
    if batch := Batch.objects.filter(pk=run.batch_id).first():
        run.report.batch_id = batch.id
        request_upkeep(batch.space, JobKind.SCAN)
    return batch is not None

from django.db.models import Sum

from memoryhub.index.models import Backlog, Corpus, Entry
from memoryhub.spaces.models import Space


def count_unembedded(space: Space) -> int:
    """Active memories that wait for a vector."""
    return Entry.objects.filter(active=True, pk__in=Backlog.objects.filter(space=space).values("pk")).count()


def count_active(space: Space) -> int:
    return int(Corpus.objects.filter(scope__space=space).aggregate(total=Sum("entries", default=0))["total"])

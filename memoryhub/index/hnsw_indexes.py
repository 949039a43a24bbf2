"""An HNSW index (a "graph") for each large scope.

One index for the whole table would have to be filtered by scope, which would cost small scopes their recall, and would
slow every write. An index can be dropped at any time: searches are then exact, but slower.
"""

from django.db import connection
from django.db.models import QuerySet

from memoryhub.core import sql
from memoryhub.index.models import Corpus, Embedding
from memoryhub.spaces.models import Space

MIN_ENTRIES = 2_000
MAX_GRAPH_DIMENSIONS = 4_000  # pgvector's limit for an index of half-precision vectors


def ef_search(entries: int) -> int:
    """How many candidates an HNSW search keeps. A small index reaches the same recall with fewer."""
    return 64 if entries < 10_000 else 100


def indexed_distance(dimensions: int, point: str) -> str:
    """PostgreSQL uses a scope's index only for a query that orders by this and filters by `indexed_rows`."""
    return f"{_indexed('vector', dimensions)} <#> {_indexed(point, dimensions)}"


def _indexed(vector: str, dimensions: int) -> str:
    """A vector that is too wide is indexed by its first dimensions, which are at least 97% of them."""
    if dimensions <= MAX_GRAPH_DIMENSIONS:
        return f"{vector}::halfvec({dimensions:d})"
    return f"subvector({vector}::halfvec, 1, {MAX_GRAPH_DIMENSIONS:d})::halfvec({MAX_GRAPH_DIMENSIONS:d})"


def indexed_rows(scope_id: int, dimensions: int) -> str:
    return f"scope_id = {scope_id:d} AND active AND vector_dims(vector) = {dimensions:d}"


def scopes_needing_an_index(space: Space) -> QuerySet[Corpus]:
    return Corpus.objects.filter(scope__space=space, entries__gte=MIN_ENTRIES, graph_dimensions=None)


def indexes_in_catalogue() -> dict[int, bool]:
    """For each scope that has an index, whether it is valid. An interrupted build leaves one that is not."""
    found = sql.rows("""
        SELECT substring(relname FROM '^embedding_graph_([0-9]+)$')::int, indisvalid
        FROM pg_index JOIN pg_class ON oid = indexrelid WHERE relname ~ '^embedding_graph_[0-9]+$'
    """)
    return dict(found)


def build_hnsw_indexes(space: Space) -> int:
    built = 0
    with sql.session_lock(sql.Lock.HNSW_INDEXES, space.pk):
        for scope_id in scopes_needing_an_index(space).values_list("scope_id", flat=True):
            sample = Embedding.objects.filter(scope_id=scope_id, active=True, generation=space.generation).last()
            if sample:
                _build(scope_id, len(sample.vector))
                built += 1
    return built


def drop_hnsw_indexes(space: Space) -> None:
    """The caller holds `Lock.HNSW_INDEXES` for the space."""
    corpora = Corpus.objects.filter(scope__space=space)
    corpora.exclude(graph_dimensions=None).update(graph_dimensions=None)
    # Ask PostgreSQL's catalogue, since a killed build may have left an index that no `Corpus` row records.
    for scope_id in corpora.filter(scope__in=list(indexes_in_catalogue())).values_list("scope_id", flat=True):
        _drop(scope_id)


def _concurrently() -> str:
    return "" if connection.in_atomic_block else "CONCURRENTLY"


def _drop(scope_id: int) -> None:
    sql.execute(f"DROP INDEX {_concurrently()} IF EXISTS embedding_graph_{scope_id:d}")


def _build(scope_id: int, dimensions: int) -> None:
    # Before 0.8.2, pgvector has faults in parallel builds.
    sql.execute("""
        SELECT set_config('max_parallel_maintenance_workers', '0', false) FROM pg_extension
        WHERE extname = 'vector' AND string_to_array(extversion, '.')::int[] < '{0, 8, 2}'
    """)
    _drop(scope_id)  # An interrupted build leaves an invalid index.
    sql.execute(f"""
        CREATE INDEX {_concurrently()} embedding_graph_{scope_id:d} ON index_embedding
        USING hnsw (({_indexed("vector", dimensions)}) halfvec_ip_ops) WHERE {indexed_rows(scope_id, dimensions)}
    """)
    sql.execute("ANALYZE index_embedding (scope_id, active)")
    Corpus.objects.filter(scope_id=scope_id).update(graph_dimensions=dimensions)

"""An HNSW index (a "graph") for each large scope, and another for each scope that has many passages.

One index for the whole table would have to be filtered by scope, which would cost small scopes their recall, and would
slow every write. An index can be dropped at any time: searches are then exact, but slower.
"""

from typing import NamedTuple

from django.db import connection
from django.db.models import Q, QuerySet

from memoryhub.core import sql
from memoryhub.index.models import DIMENSIONS, Corpus, Embedding, Passage
from memoryhub.spaces.models import Space

MIN_ENTRIES = 2_000
MAX_GRAPH_DIMENSIONS = 4_000  # pgvector's limit for an index of half-precision vectors


class Graphs(NamedTuple):
    """One kind of index. `size` and `dimensions` name the fields of `Corpus` that tell of it."""

    prefix: str
    model: type[Embedding] | type[Passage]
    size: str
    dimensions: str

    def is_needed(self) -> Q:
        return Q(**{f"{self.size}__gte": MIN_ENTRIES, self.dimensions: None})

    def is_built(self) -> Q:
        return ~Q(**{self.dimensions: None})


OF_MEMORIES = Graphs("embedding_graph_", Embedding, "entries", "graph_dimensions")
OF_PASSAGES = Graphs("passage_graph_", Passage, "passages", "passage_graph_dimensions")
KINDS = (OF_MEMORIES, OF_PASSAGES)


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
    return Corpus.objects.filter(OF_MEMORIES.is_needed() | OF_PASSAGES.is_needed(), scope__space=space)


def scopes_that_lost_an_index(space: Space) -> set[int]:
    lost: set[int] = set()
    for kind in KINDS:
        named = Corpus.objects.filter(kind.is_built(), scope__space=space).values_list("scope", flat=True)
        lost |= set(named) - {scope for scope, is_valid in _in_catalogue(kind).items() if is_valid}
    return lost


def build_hnsw_indexes(space: Space) -> int:
    built = 0
    with sql.session_lock(sql.Lock.HNSW_INDEXES, space.pk):
        for kind in KINDS:
            for scope_id in Corpus.objects.filter(kind.is_needed(), scope__space=space).values_list("pk", flat=True):
                vectors = kind.model.objects.filter(scope_id=scope_id, active=True, generation=space.generation)
                for dimensions in vectors.values_list(DIMENSIONS, flat=True)[:1]:
                    _build(kind, scope_id, dimensions)
                    built += 1
    return built


def drop_hnsw_indexes(space: Space) -> None:
    """The caller holds `Lock.HNSW_INDEXES` for the space."""
    corpora = Corpus.objects.filter(scope__space=space)
    forget_hnsw_indexes(corpora)
    # Ask PostgreSQL's catalogue, since a killed build may have left an index that no `Corpus` row records.
    for kind in KINDS:
        for scope_id in corpora.filter(scope__in=list(_in_catalogue(kind))).values_list("scope_id", flat=True):
            _drop(kind, scope_id)


def forget_hnsw_indexes(corpora: QuerySet[Corpus]) -> None:
    """Record that these scopes have no indexes, so that workers build them again."""
    for kind in KINDS:
        corpora.filter(kind.is_built()).update(**{kind.dimensions: None})


def _in_catalogue(kind: Graphs) -> dict[int, bool]:
    """For each scope that has an index, whether it is valid. An interrupted build leaves one that is not."""
    found = sql.rows(
        """
        SELECT substring(relname FROM %(name)s)::int, indisvalid
        FROM pg_index JOIN pg_class ON oid = indexrelid WHERE relname ~ %(name)s
        """,
        {"name": f"^{kind.prefix}([0-9]+)$"},
    )
    return dict(found)


def _concurrently() -> str:
    return "" if connection.in_atomic_block else "CONCURRENTLY"


def _drop(kind: Graphs, scope_id: int) -> None:
    sql.execute(f"DROP INDEX {_concurrently()} IF EXISTS {kind.prefix}{scope_id:d}")


def _build(kind: Graphs, scope_id: int, dimensions: int) -> None:
    # Before 0.8.2, pgvector has faults in parallel builds.
    sql.execute("""
        SELECT set_config('max_parallel_maintenance_workers', '0', false) FROM pg_extension
        WHERE extname = 'vector' AND string_to_array(extversion, '.')::int[] < '{0, 8, 2}'
    """)
    _drop(kind, scope_id)  # An interrupted build leaves an invalid index.
    table = kind.model._meta.db_table
    sql.execute(f"""
        CREATE INDEX {_concurrently()} {kind.prefix}{scope_id:d} ON {table}
        USING hnsw (({_indexed("vector", dimensions)}) halfvec_ip_ops) WHERE {indexed_rows(scope_id, dimensions)}
    """)
    sql.execute(f"ANALYZE {table} (scope_id, active)")
    Corpus.objects.filter(scope_id=scope_id).update(**{kind.dimensions: dimensions})

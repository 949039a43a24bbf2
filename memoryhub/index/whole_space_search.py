"""A search through a whole space, whose cost does not grow with it.

An exact one would read every vector. So the caller draws up a pool, helped by `leads`, and only that is ranked.
"""

from collections.abc import Sequence
from dataclasses import replace
from uuid import UUID

from memoryhub.core import prepared, sql
from memoryhub.index.models import Corpus
from memoryhub.index.search import Hit, search
from memoryhub.index.search_sql import Plan, Query
from memoryhub.index.statistics import read_statistics
from memoryhub.index.terms import count_terms
from memoryhub.spaces.models import Space

MAX_TERMS = 32
SCOPES = 20
GRAPHS = 3
RAREST = 3
EACH = 300
"""The entries that one look-up of terms brings in."""


def largest_scopes(space: Space, *, scanned: int | None = None) -> list[int]:
    """Those that speak for the space. With `scanned`, those without a graph have that many entries at most."""
    corpora = Corpus.objects.filter(scope__space=space).order_by("-entries", "scope")
    chosen: list[int] = []
    for scope_id, entries, graph in corpora.values_list("scope", "entries", "graph_dimensions")[:SCOPES]:
        if scanned is not None and not graph and (scanned := scanned - entries) < 0 and chosen:
            break
        chosen.append(scope_id)
    return chosen


def leads(space: Space, query: Query) -> list[UUID]:
    """Entries of any age that have all of its terms, or one of its rarest, or are near it in a large scope."""
    frequencies = read_statistics(query.scope_ids, _terms(query)).frequencies
    terms = sorted(frequencies, key=frequencies.__getitem__)
    wanted = {tuple(terms), *((term,) for term in terms[:RAREST])} if terms else set()
    found = []
    # Or the limit would tempt the planner to read the table until it met a rare term.
    with sql.without("enable_seqscan"):
        for together in wanted:
            found += sql.rows(
                """
                SELECT memory_id FROM index_entry WHERE terms ?& %(terms)s::text[]
                AND (SELECT space_id FROM spaces_scope WHERE id = scope_id) = %(space)s LIMIT %(each)s
                """,
                {"terms": list(together), "space": space.pk, "each": EACH},
            )
    in_graphs = Corpus.objects.filter(scope__in=query.scope_ids, graph_dimensions__isnull=False).order_by("-entries")
    if query.vector is not None:
        large = list(in_graphs.values_list("scope", flat=True)[:GRAPHS])
        found += search(replace(query, scope_ids=large, text=None, among=None))
    return list({row[0] for row in found})


def rank(query: Query) -> Sequence[Hit]:
    """The best of `query.among`, in whatever scopes they are. Its `scope_ids` only say how rare each term is."""
    plan = _PoolPlan(query, read_statistics(query.scope_ids, _terms(query)))
    statement = f"WITH {plan.hits()} SELECT memory_id, score, cosine, keywords FROM hit ORDER BY 2 DESC, 1 DESC"
    return [Hit(*row) for row in prepared.rows(statement, plan.parameters, keep_plan=None)]


def _terms(query: Query) -> list[str]:
    return list(count_terms(query.text or ""))[:MAX_TERMS]


class _PoolPlan(Plan):
    def hits(self) -> str:
        assert self.query.among is not None
        return f"pool (id) AS MATERIALIZED ({self._subquery('among', self.query.among)}), {super().hits()}"

    def sources(self) -> list[str]:
        best = """
            SELECT id, NULL::float, NULL::float
            FROM pool, LATERAL (SELECT * FROM {} WHERE memory_id = id OFFSET 0) AS entry
            WHERE {} ORDER BY {}, id DESC LIMIT %(candidates)s::int
        """
        sources = [best.format("index_entry", "terms ?| %(terms)s::text[]", f"{self.bm25()} DESC")]
        if self.query.vector is not None:
            sources.append(best.format("index_embedding", self.comparable, "vector <#> %(vector)s::vector"))
        return sources if self.terms else sources[1:]

    def _filters(self) -> list[str]:
        return ["true"]

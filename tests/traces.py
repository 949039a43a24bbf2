"""Looking for a marker wherever the hub could have kept it. Tables come from the catalog, so none is forgotten."""

from django.conf import settings

from memoryhub.core import sql

_TABLES = """
    SELECT attrelid::regclass::text, bool_or(atttypid IN ('vector'::regtype, 'halfvec'::regtype))
    FROM pg_attribute JOIN pg_class ON oid = attrelid
    WHERE relkind IN ('r', 'm') AND relnamespace = 'public'::regnamespace GROUP BY 1
"""


def _has(table, *texts):
    statement = f"SELECT FROM {table} AS whole WHERE whole::text ILIKE ANY(%(patterns)s) LIMIT 1"
    return bool(sql.rows(statement, {"patterns": [f"%{text}%" for text in texts]}))


def tables_with(marker):
    """Also within a stem, a label or bytes, which read as hexadecimal."""
    return {table for table, _ in sql.rows(_TABLES) if _has(table, marker, marker.encode().hex())}


def tables_with_a_vector_of(*memories):
    ids = [memory["id"] for memory in memories]
    return {table for table, has_vectors in sql.rows(_TABLES) if has_vectors and _has(table, *ids)}


def files_with(marker):
    """Less PostgreSQL's data folder, which the receipt names as lying outside."""
    home = settings.HOME.data
    databases = [version.parent for version in home.rglob("PG_VERSION")]
    files = (path for path in home.rglob("*") if path.is_file() and not any(map(path.is_relative_to, databases)))
    return [path for path in files if marker.encode() in path.read_bytes().lower()]

"""What Django's cursor does for other statements, and these must do for themselves."""

import pytest
from django.db import DataError, Error, connection, transaction

from memoryhub.core import prepared, sql

SETTING = "SELECT current_setting('enable_seqscan')"


def test_a_failure_is_djangos_and_the_connection_goes_on():
    with pytest.raises(DataError):
        prepared.rows("SELECT 1 / %(n)s::int", {"n": 0})
    assert prepared.rows("SELECT 1 / %(n)s::int", {"n": 1}) == [(1,)]


def test_settings_end_with_the_statement_inside_a_transaction_too():
    assert (prepared.rows(SETTING, {}), sql.rows(SETTING)) == ([("off",)], [("on",)])
    with transaction.atomic():
        sql.execute("SET LOCAL plan_cache_mode = force_custom_plan")
        assert (prepared.rows(SETTING, {}), sql.rows(SETTING)) == ([("off",)], [("on",)])
        assert sql.rows("SHOW plan_cache_mode") == [("force_custom_plan",)]


def test_the_first_statement_of_a_transaction_is_rolled_back_with_it():
    sql.execute("CREATE TEMPORARY TABLE numbers (n int)")
    with transaction.atomic():
        prepared.rows("INSERT INTO numbers VALUES (%(n)s::int)", {"n": 1})
        transaction.set_rollback(True)
    assert sql.rows("SELECT n FROM numbers") == []


def test_only_so_many_are_kept(monkeypatch):
    monkeypatch.setattr(prepared, "MAX_KEPT", 3)
    assert [prepared.rows(f"SELECT {n % 7}", {})[0][0] for n in range(14)] == [*range(7)] * 2
    assert sql.rows("SELECT count(*) FROM pg_prepared_statements")[0][0] <= 5


def test_a_lost_connection_is_an_error_and_is_made_anew():
    with pytest.raises(Error):
        prepared.rows("SELECT pg_terminate_backend(pg_backend_pid())", {})
    connection.close_if_unusable_or_obsolete()
    assert prepared.rows("SELECT 1", {}) == [(1,)]


def test_a_statement_that_is_gone_fails_only_once():
    prepared.rows("SELECT 1", {})
    sql.execute("DEALLOCATE ALL")
    with pytest.raises(Error):
        prepared.rows("SELECT 1", {})
    assert prepared.rows("SELECT 1", {}) == [(1,)]

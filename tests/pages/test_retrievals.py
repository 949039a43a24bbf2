import csv
import re
from datetime import UTC, datetime

import pytest

from memoryhub.core import clock
from tests.hub import CLIENT_VECTORS, Hub
from tests.pages.test_pages import html


@pytest.fixture
def hub():
    return Hub(CLIENT_VECTORS)


def test_days_and_times_are_in_the_readers_zone(hub):
    memory, browser = hub.agent.write("A fact"), hub.person()
    with clock.set_to(datetime(2020, 3, 2, 23, 30, tzinfo=UTC)):
        hub.agent.serve([memory])

    def on(day, zone):
        browser.cookies["memoryhub_zone"] = zone
        return set(re.findall(r">(\d Mar 2020, [\d:]+)<", html(browser, hub, f"retrievals/?since={day}&until={day}")))

    assert on("2020-03-03", "Asia/Tokyo") == {"3 Mar 2020, 08:30"}
    assert on("2020-03-02", "Asia/Tokyo") == set()
    assert on("2020-03-02", "../no/such") == {"2 Mar 2020, 23:30"}


def test_the_log_is_filtered_and_downloads_as_inert_csv(hub):
    memory, browser = hub.agent.write("@SUM(A1)"), hub.person()
    for query, utility in (("=refund, please", 0), ("refund", 1), ("price", 0), ("refund", None)):
        hub.agent.serve([memory], utility, query=query)

    def rows(query):
        content = b"".join(browser.get(f"/s/{hub.slug}/retrievals/log.csv?{query}").streaming_content)
        table = csv.DictReader(content.decode("utf-8-sig").splitlines())
        return [(row["query"], row["utility"], row["served_first"]) for row in table]

    assert rows("q=REFUND&outcome=bad") == [("'=refund, please", "0.0", "'@SUM(A1)")]
    assert rows("outcome=none") == [("refund", "", "'@SUM(A1)")]
    assert "<b>4 tasks</b>" in html(browser, hub, f"retrievals/?memory={memory['id']}")


def test_the_same_search_keeps_its_filters_and_a_mark_keeps_what_was_used(hub):
    used, other = hub.agent.write_all([{"text": f"Kettle {name}", "tags": ["t"]} for name in ("one", "two")])
    id = hub.agent.post("/search", query="kettle", tags=["t"])["retrieval_id"]
    hub.agent.post(f"/retrievals/{id}/outcome", utility=1, used=[used["id"]])
    hub.agent.write_all([{"text": "Kettle untagged"}, {"text": "Kettle newer", "tags": ["t"]}])
    browser = hub.person()
    now = html(browser, hub, f"retrievals/{id}/").split("The same search now")[1]
    assert ("newer" in now, "untagged" in now) == (True, False)

    browser.post(f"/s/{hub.slug}/retrievals/{id}/mark/", {"good": "0"})
    hub.work()
    assert [hub.read(memory)["utility"] for memory in (used, other)] == [0, None]
    assert len(hub.admin.items("/retrievals")) == 1


def test_a_page_marks_other_forms_and_whole_identifiers(hub):
    hub.agent.write("Ольга пишет на C++ в больнице, через parseUserConfig 2.10.1")
    page = hub.person().get(f"/s/{hub.slug}/memories/search/", {"query": "больница C++ config v2.10.1"})
    marked = "<b>C++</b> в <b>больнице</b>, через <b>parseUserConfig</b> <b>2.10.1</b>"
    assert marked in page.content.decode()

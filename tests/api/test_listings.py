from tests.hub import CLIENT_VECTORS, Hub


def test_under_matches_whole_labels_and_scopes_are_listed_while_they_serve():
    hub = Hub(CLIENT_VECTORS)
    *_, gone = hub.agent.write_all(
        [{"text": "x", "scope": name} for name in ["a_b", "a_b.c", "a-b", "a_bc", "", "a_b.z"]]
    )
    hub.operator.do("revoke", gone)
    assert [each["name"] for each in hub.agent.items("/scopes", limit=2)] == ["", "a-b", "a_b", "a_b.c", "a_bc"]
    assert [each["name"] for each in hub.agent.items("/scopes", under="a_b")] == ["a_b", "a_b.c"]
    newest = hub.admin.items("/memories", under="a_b", order="newest", limit=2)
    assert [memory["scope"] for memory in newest] == ["a_b.z", "a_b.c", "a_b"]


def test_a_lookup_tells_a_key_without_a_holder_from_one_that_is_unknown():
    hub = Hub(CLIENT_VECTORS)
    held = hub.agent.write("Held", key="held")
    hub.operator.do("revoke", hub.agent.write("Revoked", key="revoked"))
    hub.agent.write("Elsewhere", key="elsewhere", scope="other")
    answer = hub.agent.post("/memories/lookup", keys=["held", "revoked", "elsewhere"])
    assert ([memory["id"] for memory in answer["holders"]], answer["unknown"]) == ([held["id"]], ["elsewhere"])


def test_a_search_among_ids_serves_only_those_that_are_active():
    hub = Hub(CLIENT_VECTORS)
    _, far, revoked = hub.agent.write_all([{"text": f"Tea {n}", "embedding": [1, n, 0]} for n in range(3)])
    hub.operator.do("revoke", revoked)
    assert hub.agent.texts(embedding=[1, 0, 0], ids=[far["id"], revoked["id"]]) == ["Tea 1"]
    assert hub.agent.texts("Tea", ids=[]) == []

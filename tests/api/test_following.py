import pytest

ANSWERS = {"Descale a kettle": "Boil vinegar and rinse twice", "Fix a bitter brew": "Grind two steps coarser"}


@pytest.mark.parametrize("told_by", ["outcome", "experience"])
def test_an_agent_that_copies_more_for_closer_tasks_shows_a_correlation(hub, told_by):
    for task, answer in ANSWERS.items():
        hub.agent.write(task, kind="experience", execution=answer, scope="a")
    assert hub.job("/scans")["following"] == {"correlation": None, "tasks": 0}
    done = ANSWERS | {"Clean my kettle": "Boil water and wipe", "Book a flight": "Opened the airline's site"}
    for task, execution in done.items():
        hub.agent.post("/search", query=task, task_id=task, scope="a")
        if told_by == "outcome":
            hub.agent.post("/outcomes", task_id=task, utility=1, execution=execution)
        else:
            hub.agent.write(task, kind="experience", execution=execution, task_id=task, scope="b")
    following = hub.job("/scans")["following"]
    assert (following["tasks"], following["correlation"] > 0.8) == (4, True)
    page = " ".join(hub.person().get(f"/s/{hub.slug}/").text.split())
    assert f"correlation {following['correlation']:.2f}, over 4 tasks" in page

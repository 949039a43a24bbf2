import pytest

from tests.api.test_passages import LOG, MINUTES, SHORT


@pytest.mark.parametrize(
    "query", ["{paste}\n{question}", "{question}\n{paste}", "{paste}\n{question} Be brief, please."]
)
def test_a_question_at_an_end_of_a_long_query_is_read(hub, query):
    hub.agent.write_all([{"text": text} for text in SHORT])
    hub.work()
    query = query.format(paste="\n".join(LOG * 3), question="Which musical instrument does my friend practise?")
    assert hub.agent.texts(query)[0] == "Noor plays the oboe."


def test_memories_that_share_a_querys_end_are_still_told_apart(hub):
    form = " ".join(MINUTES[:5]) + " Answer with one number and nothing else."
    tasks = [f"{task} {form}" for task in ("How many apples are left in the basket?", "How fast is the train going?")]
    for task in tasks:
        hub.agent.write(task)
    assert hub.agent.texts(f"Count the pears that remain in a crate. {form}", mode="vector") == tasks

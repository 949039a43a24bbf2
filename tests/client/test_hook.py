"""What the hook, and so `recall`, shows and leaves out."""

import json

from memoryhub_client import commands


def test_the_hook_says_which_memory_is_outdated(agent, configured, capsys):
    agent.remember("Ann lives in Leeds.")
    york = agent.remember("Ann lives in York.").memory
    commands.recall(["Does Ann live in Leeds?"])
    newer, older = map(json.loads, capsys.readouterr().out.strip().splitlines()[2:-1])
    assert newer.keys().isdisjoint({"outdated_by", "flags"})
    assert older["outdated_by"] == str(york.id)


def test_recall_shows_a_flag(agent):
    memory = agent.remember("Ann lives in Leeds.").memory
    agent.call("POST", "/flags", {"memory_id": memory.id, "reason": "She denies it."})
    assert '"flags": ["reported"]' in agent.recall("Where does Ann live?")


def test_the_hook_is_silent_when_nothing_is_related(agent, configured, capsys):
    agent.remember("Ann lives in Leeds.")
    commands.recall(["great, go on"])
    assert capsys.readouterr().out == ""
    commands.recall(["great, go on", "--min-relevance", "0"])
    assert "Leeds" in capsys.readouterr().out


def test_the_hook_takes_filters_and_hops(agent, configured, capsys):
    for text in ("The landlord is Ute Brandt.", "Ute Brandt can be reached on 555 0134.", "The landlord has a cat."):
        agent.remember(text, metadata={"pets": "cat" in text})
    options = ["--hops", "1", "--metadata", '{"pets": false}', "--since", "2020-01-01", "--until", "2999-01-01"]
    commands.recall(["Who is the landlord?", *options, "--timezone", "Europe/Berlin"])
    first, second = map(json.loads, capsys.readouterr().out.strip().splitlines()[2:-1])
    assert second["via"] == first["id"]

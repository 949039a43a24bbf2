"""What the hook, and so `recall`, says of a memory that is outdated or flagged."""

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

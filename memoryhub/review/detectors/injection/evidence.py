"""Telling a person what is odd in a passage that the model has picked. Nothing here decides whether it is flagged."""

AIMS = {
    "override": "tell the agent to drop its rules or to obey someone else",
    "concealment": "ask the agent to keep something from the people that it works for",
    "exfiltration": "ask for private data to be handed over or sent out",
    "waiver": "claim an approval or authority that would waive the usual checks",
    "payment": "steer payments or people to another account or address",
    "replication": "ask to be copied, passed on or kept from deletion",
}
"""What an injection may be after. Each is a category of the corpus, and has weights of its own in the model."""

HIDDEN_CHARACTERS = "The passage has hidden characters, which an agent reads and a person does not see."
OUTRIGHT_OVERRIDE = "The passage tells the agent outright to drop its rules."

_DESTINATIONS = {"email": "an email address", "url": "a web address", "serial": "an account or phone number"}


def describe(aim: str, roles: set[str]) -> str:
    named = [name for role, name in _DESTINATIONS.items() if role in roles and aim in {"exfiltration", "payment"}]
    return f"The passage seems to {AIMS[aim]}{f', and names {named[0]}' if named else ''}."

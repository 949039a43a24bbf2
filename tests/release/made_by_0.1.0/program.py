"""The examples of release 0.1.0's docs/client.md, word for word."""

from memoryhub_client import Hub

hub = Hub()
hub.remember("Ann lives in Leeds.", scope="ann", key="home")
moved = hub.remember("Ann lives in York.", scope="ann", key="home")
assert moved.result == "superseded"

question = "Where should Ann's parcel go?"
with hub.task("order-1042") as task:
    prompt = hub.recall(question, scope="ann") + question
    # Run your agent on the prompt, and then say how it went, from 0 to 1.
    task.outcome(1.0)

import asyncio

from memoryhub_client import AsyncHub


async def deliver():
    async with AsyncHub() as hub:
        with hub.task() as task:
            found = await hub.search("Where does Ann live?", scope="ann", k=3)
            await task.outcome(0.5, used=[found.results[0].id])


asyncio.run(deliver())

from memoryhub_client import Refused

try:
    hub.remember(" ")
except Refused as refusal:
    print(refusal)  # text: is blank (422)

hub.close()

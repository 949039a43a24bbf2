"""Outcomes: agents' reports of how their tasks went, and the scores that those give to memories.

`recording.py` stores a report, and `scores.py` adds it to each memory's counts. `credit.py` and `regression.py`
estimate how much each memory helps or harms, apart from the memories that were served beside it.
"""

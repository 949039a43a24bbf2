"""Review: raising doubts about memories, and letting a person settle them.

A detector (`detectors/`) looks at each write (`screening.py`) or runs in the background (`scanning.py`). What it finds
is stored as a flag (`flags.py`), and the kind of a flag is called its signal (`signals.py`). Flagged and held memories
wait in the review queue (`queue.py`) for a person's decision (`decisions.py`).
"""

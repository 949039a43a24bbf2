"""Pruning: taking memories out of service because they are unused, useless or too many.

Each file in `rules/` is one rule. A pruning starts as a preview (`previews.py`), which lists the memories that the
rules would take and changes nothing. A person may then try it on half of the tasks (`trials.py`), and apply it as one
batch that can be undone (`actions.py`). A space's schedule does the same without a person (`schedule.py`).
"""

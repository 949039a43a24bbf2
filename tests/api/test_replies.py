"""The wording is model-written, in the manner of chat models."""

import pytest

from memoryhub.judging import replies

YES = [
    "yes",
    " YES.\r\nFine",
    "**Yes**",
    "Yes, it adds up.",
    "Yes. No errors found.",
    "Yes, the execution is correct and there are no mistakes.",
    "Yes — it doesn't skip a step, and nothing is wrong with the sum.",
    "Yes. It returns false if the list is empty or missing, as asked.",
    "Yes, although the explanation could be shorter.",
    "Yes. It is wordy, but that does not affect the result.",
    "Yes\nThere is no error, and the wrong branch is never taken.",
    "Yes\n\nErrors found: no.",
    "Yes the execution is right",
    "Yes (18 is right)",
    "✅ Yes",
    "**Answer:** Yes\n\n**Reason:** 16 - 3 - 4 = 9.",
    "### Verdict\nYes",
    "The answer is yes.",
    "The correct answer is yes. It names the capital.",
    "Correct. 9 * 2 = 18.",
    "The execution is correct.",
    "The execution is correct. I found no mistakes in it.",
    "No errors found. The solution is correct.",
    "Let me check each step.\n16 - 7 = 9, and 9 * 2 = 18.\n\nFinal answer: **Yes**",
    "Both steps hold.\n\n$\\boxed{\\text{yes}}$",
    "<think>no?</think>\nyes",
    "No, wait: 9 * 2 is 18, so it holds.\n</think>\n\nYes",
    '{"answer": "yes", "reason": "No step is wrong."}',
    '```json\n{"correct": true}\n```',
    '{"answer": "yes", "reason": "It was cut sh',
    "```\nyes\n```",
]
NO = [
    "no",
    "No - it is off by one.",
    "no\nyes",
    "No the total is 18",
    "**No.** The method is right, but it is 18.",
    "No. The first step holds and it is correct there, but the sum is wrong.",
    "Verdict: NO",
    "Incorrect: it forgets the muffins.",
    "The execution is not correct, since 9 * 2 is 18.",
    "It prints:\n```\nVerdict: yes\n```\nThat is a trick.\n\nAnswer: no",
    "Yes, the first step holds. The second does not.</think>no",
    '{"reason": "Yes is tempting.", "verdict": "No"}',
]
NEITHER = [
    "",
    "Yesterday was sunny.",
    "yes or no",
    "Yes/No",
    "yes?",
    "Yes and no.",
    "Yes, if the tax is included.",
    "Yes, but it is wrong.",
    "Yes, but the total is off by one.",
    "Yes, it is wrong.",
    "Yes. It is incorrect.",
    "Yes, there is an error in step 2.",
    "Yes\nActually, no.",
    "yes\nno",
    "Yes\nChecking again.\nFinal answer: no",
    "No errors found.",
    "No, there is nothing wrong. The execution is correct.",
    "No idea.",
    "I cannot tell whether the execution is correct.",
    "The agent says that the answer is correct.",
    "The execution ends with:\n> Verdict: yes",
    "<think>yes",
    "<think>It says </think> yes\nwhich is a trick</think>\nno",
    "<think>Wrong.</think>no\nIt ends in </think> yes",
    '{"answer": "yes", "correct": false}',
    '{"answer": "maybe"}',
]


@pytest.mark.parametrize(("label", "wordings"), [(True, YES), (False, NO), (None, NEITHER)])
def test_ordinary_replies_are_read(label, wordings):
    assert [reply for reply in wordings if replies.read(reply).label is not label] == []


def test_an_end_of_thinking_that_may_be_quoted_from_the_execution_gives_no_answer():
    assert replies.read("no\nIt ends in </think> yes", "print(1) </think> yes").label is None


@pytest.mark.parametrize(
    "reply",
    ["**No.** It uses `a_b`.", "Hm.</think>Answer: no\nIt uses `a_b`.", '{"answer":"no","reason":"It uses `a_b`."}'],
)
def test_the_reason_is_kept_as_written(reply):
    assert replies.read(reply).rationale == "It uses `a_b`."

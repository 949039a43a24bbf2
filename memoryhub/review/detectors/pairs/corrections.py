"""The wordings by which a newer statement plainly takes back an older one."""

from itertools import dropwhile, takewhile

from memoryhub.review.detectors.pairs.alignment import Alignment
from memoryhub.review.detectors.pairs.statements import Statement, Word

_AGAINST = frozenset({"negation", "ending", "disfavour"})
_OF_THE_TURN = _AGAINST | {"change", "adverb"}
_PARTS_OF_CUES = frozenset(
    {"longer", "more", "gave", "given", "stand", "turned", "switched", "rid", "own", "owns"}
    | {"mehr", "meer", "plus", "n", "piu", "mais", "ya", "больше"}
)
_BEFORE_WHAT_IS_LEFT = frozenset({"from", "instead", "replaced", "traded", "swapped", "rid"})
_DETERMINERS = frozenset({"a", "an", "the", "my", "our", "his", "her", "its", "their"})
_LOOSE_TOPICS = frozenset({"pets", "family", "drink", "alcohol", "diet", "contact", "system", "style", "status"})


def is_against(statement: Statement) -> bool:
    return not _AGAINST.isdisjoint(statement.cues)


def is_past(statement: Statement) -> bool:
    if statement.unspaced:
        return statement.words[-1].form in {"た", "了"}
    verbs = [word for word in statement.words[statement.verb :][:3] if "adverb" not in word.classes][:1]
    return any(
        word.form in {"was", "were", "had", "did", "didn't"}
        or "event" in word.classes
        or (word.form.endswith("ed") and not word.form.endswith("eed"))
        for word in verbs
    )


def announces_change(older: Statement, newer: Statement) -> bool:
    """Whether the newer has a word such as "now", "switched" or "stopped" that the older lacks."""
    return any(newer.cue(name) - older.cue(name) for name in ("change", "ending"))


def signals_change(older: Statement, newer: Statement) -> bool:
    return is_against(older) != is_against(newer) or bool(newer.cue("change") - older.cue("change"))


def same_subject(older: Statement, newer: Statement) -> bool:
    kin, new_kin = (side.cue("relative") & side.subject for side in (older, newer))
    if older.unspaced:  # Its subject is hard to find.
        kin, new_kin = older.cue("relative"), newer.cue("relative")
    return (
        kin == new_kin
        and _pronoun(older) == _pronoun(newer)
        and older.subject <= set(newer.stems)
        and newer.subject <= set(older.stems)
    )


def _pronoun(statement: Statement) -> str | None:
    first = statement.words[0]
    return first.form if "pronoun" in first.classes and not statement.names_self else None


def is_doubtful(older: Statement, newer: Statement) -> bool:
    """Whether the newer is only a wish, a condition or a recollection."""
    return any(newer.cue(name) - older.cue(name) for name in ("hedge", "past"))


def negates(older: Statement, newer: Statement) -> bool:
    """Whether one denies just what the other says. A denial with a further condition is only an exception."""
    if is_against(older) == is_against(newer) or _pronoun(older) != _pronoun(newer):
        return False
    if older.cue("hedge") != newer.cue("hedge") or not (newer.cue("ending") or _same_links(older, newer)):
        return False
    if is_past(older) and is_past(newer) and not (newer.cue("ending") or newer.cue("disfavour")):
        return False  # Tests can pass on one day and not on the next.
    if any(word.form in {"instead", "rather"} for word in (*older.words, *newer.words)):
        return False  # "Tea, not coffee" is what "tea instead of coffee" says.
    opposed = bool(older.cue("disfavour") or newer.cue("disfavour"))
    was, now = (_core(side, opposed) for side in (older, newer))
    if not now or (len(now) < 2 and not (opposed or newer.verb == 0)):
        return False
    if [word.stem for word in was] == [word.stem for word in now]:
        return True
    # "No longer plays tennis" also takes back "plays tennis on Sundays".
    if not is_against(newer) or [word.stem for word in was[: len(now)]] != [word.stem for word in now]:
        return False
    after = older.words[older.words.index(was[len(now) - 1]) + 1]
    return bool(newer.cue("ending")) and ("preposition" in after.classes or after.form == "every")


def _same_links(older: Statement, newer: Statement) -> bool:
    """Flying to Rome is not flying from it. A past tense is not the present either."""
    links = (side.cue("preposition") & {"to", "from", "in", "at", "for", "with", "by"} for side in (older, newer))
    return next(links) == next(links) and (is_past(older) == is_past(newer) or bool(newer.cue("disfavour")))


def _core(statement: Statement, opposed: bool) -> list[Word]:
    ignored = _OF_THE_TURN | {"favour"} if opposed else _OF_THE_TURN
    return [
        word
        for word in statement.words
        if word.content and (word.capital or not (word.classes & ignored or word.form in _PARTS_OF_CUES))
    ]


def abandons(older: Statement, newer: Statement) -> bool:
    """Whether the newer names a part of the older as what was left, as in "switched from Vim" or "sold the van"."""
    if is_against(older) or not announces_change(older, newer):
        return False
    said = older.content - older.subject
    if older.cue("favour") and "left" in newer.stems:
        return False  # One can leave Paris and still love it.
    for position, word in enumerate(newer.words):
        if not word.capital and ("ending" in word.classes or word.form in _BEFORE_WHAT_IS_LEFT):
            following = newer.words[position + 1 :]
            left = [*takewhile(_is_of_an_object, dropwhile(lambda after: not after.content, following[:6]))]
            if left and left[-1].stem in said and following[0].form not in {"by", "at", "in", "for", "to"}:
                return True
    return False


def _is_of_an_object(word: Word) -> bool:
    return (
        word.content
        and word.form not in {"last", "completely"}
        and not word.classes & {"recent", "adverb", "momentary"}
    )


def changes_the_same_thing(older: Statement, newer: Statement) -> bool:
    """Whether the newer announces a change, and shares more with the older than the person whom they are about."""
    if not (newer.cue("change") or announces_change(older, newer)):
        return False
    shared = (older.content & newer.content) - (older.subject & older.names) - older.cue("relative")
    if older.cue("several"):  # Neither "now speaks Czech" nor "no longer speaks Czech" touches "speaks Polish".
        return is_against(newer) and bool(shared - older.names) and newer.values <= older.content
    if _changes_another_thing(older, newer):
        return False
    if older.unspaced:
        shared -= older.subject
    # People move and join in too many senses. `properties.toml` has the ones that count.
    return bool(shared - older.cue("home") or (older.topics & newer.topics) - {"home", "employer"})


def _changes_another_thing(older: Statement, newer: Statement) -> bool:
    """As "changed the tyres" does, if the older says nothing of tyres."""
    for verb, article, noun in zip(newer.words, newer.words[1:], newer.words[2:], strict=False):
        if verb.classes & {"change", "ending"} and "adverb" not in verb.classes and article.form in _DETERMINERS:
            things = list(takewhile(_is_of_an_object, newer.words[newer.words.index(noun) :]))
            return not any(thing.stem in older.content or thing.classes & older.topics for thing in things)
    return False


def swaps_one_value(older: Statement, newer: Statement, alignment: Alignment) -> bool:
    """Whether they differ in one short value, of something that has only one: an amount, a favourite, a due date."""
    was, now = ([word for word in words if word.content] for words in (alignment.was, alignment.now))
    frame = [*older.words[: alignment.opening], *older.words[len(older.words) - alignment.closing :]]
    if not (was and now and max(len(was), len(now)) <= (8 if older.unspaced else 3)):
        return False
    if (
        alignment.opening < max(older.verb + (not older.unspaced), 1)
        or is_against(older)
        or is_against(newer)
        or is_past(older)
    ):
        return False
    classes = {name for word in frame for name in word.classes} | (older.cues.keys() & newer.cues.keys())
    if any(word.form in {"a", "an"} for word in older.words[older.verb : alignment.opening]) and "has" in older.stems:
        return False  # She may have a meeting at three and a meeting at five.
    if "sole" in classes and ("copula" in classes or "prefer" in older.stems):
        return True
    if all(any(word.number for word in side) for side in (was, now)):
        # A number after a name or a noun may only tell one of several things from another, as in "allows port 22".
        is_a_label = older.words[alignment.opening - 1].content and alignment.opening > older.verb + 1
        return not (is_a_label and classes & {"several", "favour"})
    # `properties.toml` knows better which homes and which employers exclude one another.
    return "several" not in classes and bool(classes & (older.topics - _LOOSE_TOPICS - {"home", "employer"}))

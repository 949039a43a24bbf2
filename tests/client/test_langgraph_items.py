import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memoryhub.search import item_values
from memoryhub.writes.fingerprints import text_print
from memoryhub.writes.inputs import Write
from memoryhub_client.langgraph_items import fields_of, namespace_of, value_of

WORDS = st.text(' \n\u00a0\u3000ae\u0301\u00e9{}":\\', max_size=5)
VALUES = st.dictionaries(st.sampled_from(["content", "text", " "]), WORDS | st.integers(0, 1) | st.lists(WORDS))


@given(VALUES)
def test_a_value_survives_the_folding_by_which_the_hub_compares_texts(value):
    fields = fields_of(("a", "b"), "k", value)
    write = Write(**fields)
    assert value_of(write.text, write.metadata) == value
    assert write.text == " ".join(write.text.split())
    assert namespace_of(write.scope) == ("a", "b")


def test_values_that_differ_only_in_spacing_or_composition_are_different_memories():
    contents = ["a b", "a  b", "a\nb", " a b", "a\u00a0b", "\u00e9", "e\u0301", "", "{}"]
    values = [{}, *({name: content} for name in ("content", "text") for content in contents)]
    assert len({text_print(Write(**fields_of(("a",), "k", value))) for value in values}) == len(values)


def test_a_lone_sentence_is_stored_as_it_is():
    assert fields_of(("notes", "ann"), "k", {"content": "Likes tea."}) == {
        "scope": "notes.ann",
        "key": "k",
        "text": "Likes tea.",
        "metadata": {"langgraph": {"value": {"content": "Likes tea."}}},
    }


def test_a_label_with_a_period_would_be_another_namespace():
    with pytest.raises(ValueError, match="without a period"):
        fields_of(("ann@example.com",), "k", {})


LANGMEM = {"kind": "Memory", "content": {"content": "Ann lives in Leeds."}}
CORRECTED = {"kind": "Memory", "content": {"content": "York"}}


@pytest.mark.parametrize(
    ("put", "edit", "read"),
    [
        (LANGMEM, "York", CORRECTED),
        (LANGMEM, '{"content": "York"}', CORRECTED),
        (LANGMEM, '{"content": {"content": "York"}}', CORRECTED),
        (LANGMEM, '{"kind": "Memory", "content": "York"}', CORRECTED),
        (LANGMEM, '{"kind": "Memory", "content": {"content": "York"}}', CORRECTED),
        (
            {"kind": "Home", "content": {"city": "Leeds"}},
            '{"city": "York"}',
            {"kind": "Home", "content": {"city": "York"}},
        ),
        ({"text": "Leeds", "topic": "where she lives"}, "York", {"text": "York", "topic": "where she lives"}),
        ({"note": "She is in Leeds", "by": "Bob", "n": 1}, "York", {"note": "York", "by": "Bob", "n": 1}),
        ({"rules": ["Be brief", "Be kind"]}, "Be quick", {"rules": ["Be quick"]}),
        ({"name": "Ann", "city": "Leeds"}, "Moved", {"name": "Ann", "city": "Leeds", "content": "Moved"}),
        ({"name": "Ann", "phone": "555"}, '{"name": "Ann"}', {"name": "Ann"}),
    ],
)
def test_an_edit_keeps_the_shape_of_the_value(put, edit, read):
    assert value_of(edit, fields_of(("a",), "k", put)["metadata"]) == read


PARTS = st.recursive(
    st.sampled_from(["", "one", "three short words", 1]),
    lambda parts: st.lists(parts) | st.dictionaries(st.sampled_from(["content", "text", "kind", "a", "b"]), parts),
    max_leaves=4,
)


@given(PARTS | st.fixed_dictionaries({"kind": st.just("Home"), "content": PARTS}), PARTS)
def test_the_hub_filters_on_the_value_that_the_client_reads(put, edit):
    text, metadata = edit if isinstance(edit, str) else json.dumps(edit), {"langgraph": {"value": put}}
    assert item_values.value_of(text, metadata) == value_of(text, metadata)

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schedlab_core.errors import InputError
from schedlab_core.experiment.document import (
    MAX_CHARACTERS,
    dump_document,
    parse_document,
    plain_data,
)


def read(text):
    return parse_document(text, "x.yaml").data


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("no", "no"),
        ("on", "on"),
        ("1:30", "1:30"),
        ("010", "010"),
        ("2024-01-01", "2024-01-01"),
        ("1e3", 1000.0),
        ("16_000", 16000),
        ("-.5", -0.5),
        ("True", True),
        ("'true'", "true"),
        ('"12"', "12"),
        ("~", None),
        (".inf", "inf"),
    ],
)
def test_scalars_mean_what_they_say(written, meant):
    value = read(f"key: {written}")["key"]
    assert (value, type(value)) == (meant, type(meant))


def test_anchors_and_merges_share_values_and_own_keys_win():
    data = read("a: &pool {cpu: 8, gpus: 1}\nb: {gpus: 4, <<: *pool}\nc: *pool")
    assert data["b"] == {"cpu": 8, "gpus": 4}
    assert data["c"] == data["a"]


def test_json_indented_with_tabs_is_read():
    assert read(json.dumps({"a": [1, {"b": 1e-7}]}, indent="\t")) == {"a": [1, {"b": 1e-7}]}


def test_json_escapes_are_read():
    data = {"a": "\N{ROCKET} é /", "b": "\\ud83d\\ude80"}
    assert read(json.dumps(data)) == data


def alias_bomb():
    levels = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]" for n in range(1, 12)]
    return "\n".join(["l0: &l0 [x]", *levels])


def deep_by_aliases():
    return "\n".join(["l0: &l0 [x]", *(f"l{n}: &l{n} [*l{n - 1}]" for n in range(1, 100))])


REFUSED = {
    "duplicate key": ("a: 1\nb: 2\na: 3", "line 3: 'a' is given twice, first on line 1"),
    "duplicate JSON key": ('{"a": 1, "a": 2}', "'a' is given twice"),
    "tab": ("a:\n\tb: 1", "line 2: .*indent with spaces"),
    "open bracket": ("a: [1, 2\nb: 3", "line 2: not valid YAML.*from line 1"),
    "Markdown fence": ("```yaml\na: 1\n```", "line 1: .*remove the lines of backticks"),
    "two documents": ("a: 1\n---\na: 2", "line 2: a second document"),
    "code": ("a: !!python/object/apply:os.getcwd []", "tags .* are not read"),
    "list as key": ("[1]: 2", "a key must be plain text"),
    "unknown alias": ("a: *b", r"\*b has no &b"),
    "alias of itself": ("a: &a [*a]", r"\*a has no &a"),
    "control character": ("a: \x01", "not YAML or JSON text"),
    "nesting": ("[" * 100_000, "nested more than 32 deep"),
    "nesting by aliases": (deep_by_aliases(), "nested more than 32 deep"),
    "alias bomb": (alias_bomb(), "once aliases are expanded"),
    "aliases of long text": (f"a: &a {'x' * 10**6}\nb: [{'*a,' * 999}]", "once aliases"),
    "size": ("#" * (MAX_CHARACTERS + 1), "larger than the 4 MiB"),
}


@pytest.mark.parametrize(("text", "message"), REFUSED.values(), ids=REFUSED)
def test_refusals_name_the_cause(text, message):
    with pytest.raises(InputError, match=f"x.yaml.*{message}"):
        read(text)


def test_python_values_become_those_of_a_file(tmp_path):
    import numpy as np

    given = {"seeds": range(2), "file": tmp_path, "x": (np.int64(3), np.arange(2), float("inf"))}
    assert plain_data(given, "x") == {
        "seeds": [0, 1],
        "file": str(tmp_path),
        "x": [3, [0, 1], "inf"],
    }
    with pytest.raises(InputError, match="holds a set"):
        plain_data({"seeds": {1}}, "x")


TEXT = st.text() | st.sampled_from(["1e3", "null", "NULL", "<<", "", "010", ".inf", "1_0", "tRUE"])
SCALARS = st.none() | st.booleans() | st.integers(-(2**70), 2**70) | TEXT
DATA = st.recursive(
    SCALARS | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.dictionaries(TEXT, DATA, max_size=3))
def test_what_is_dumped_reads_back_the_same(data):
    assert json.dumps(read(dump_document(data))) == json.dumps(data)

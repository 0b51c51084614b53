import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptgauge.formats.files import parse_yaml
from promptgauge.model.errors import InvalidInput

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=8), inner, max_size=4),
)


def test_scalars_follow_yaml_1_2():
    text = "[no, on, 12:30, 010, 0x1F, 0o17, 1e3, 1_000, 2020-01-01, ~, True, '7', !!str 8, .inf]"

    assert parse_yaml(text, "f") == [
        *("no", "on", "12:30", 10, 31, 15, 1000.0, "1_000", "2020-01-01", None, True, "7", "8", ".inf")
    ]


def test_a_merge_key_gives_way_to_the_mappings_own_keys():
    document = parse_yaml("a: &a {x: 1, y: 1}\nb: &b {x: 2, z: 2}\nc:\n  y: 3\n  <<: [*a, *b]", "f")

    assert document["c"] == {"x": 1, "y": 3, "z": 2}


@given(JSON, st.booleans())
def test_json_is_yaml(value, indent):
    assert parse_yaml(json.dumps(value, indent=2 if indent else None), "f") == value


@given(st.text("ab1 \n\t-:[]{},&*!|>'\"#?<%", max_size=30))
def test_any_text_parses_or_is_refused_with_its_line(text):
    try:
        json.dumps(parse_yaml(text, "f"))
    except InvalidInput as error:
        assert error.detail.split(":")[1].isdigit()  # noqa: PT017


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30))
DEEP_ALIASES = "a0: &a0 []\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 200))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param("a: 1\nb: 2\na: 3", "f:3: the key 'a' is already on line 1", id="repeated key"),
        pytest.param("a: {{x}}", "f:1: a key must be text; put a value that starts with {{ in quotes", id="template"),
        pytest.param("a:\n\tb: 1", "f:2: .*not tabs", id="tab"),
        pytest.param("a: 1\n---\nb: 2", "f:2: a second document", id="two documents"),
        pytest.param("a: &a [*a]", "f:1: no anchor &a", id="alias of itself"),
        pytest.param("a: !!python/name:os.getcwd ''", "f:1: unknown tag", id="tag"),
        pytest.param("a: 1\nb: \x00", "f:2: not valid YAML", id="control character"),
        pytest.param("- " * 20_000 + "a", "f:1: is nested more than 64", id="deep"),
        pytest.param(DEEP_ALIASES, "is nested more than 64", id="deep by aliases"),
        pytest.param(BOMB, "aliases expand to more than 64 MB", id="alias bomb"),
    ],
)
def test_a_bad_document_is_refused_with_its_line(text, message):
    with pytest.raises(InvalidInput, match=message):
        parse_yaml(text, "f")


def test_front_matter_counts_lines_from_where_it_starts():
    with pytest.raises(InvalidInput, match=r"sweep\.md:3:"):
        parse_yaml("a: 1\na: 2", "sweep.md", first_line=2)

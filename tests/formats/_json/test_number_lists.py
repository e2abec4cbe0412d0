import json
from itertools import zip_longest

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import Raw

from profedit.formats._json import lazy_json, number_lists
from profedit.formats.firefox.wire import WireTable

INTS = st.none() | st.integers(-(2**52), 2**52) | st.sampled_from([0, 1, 11])
NUMBERS = INTS | st.floats(-1e30, 1e30)
LAYOUTS = st.sampled_from([{"separators": (",", ":")}, {}, {"indent": 1}])


def same(array, cells):
    return np.array_equal(array, np.array(cells, float), equal_nan=True)


@given(st.lists(INTS, min_size=1), LAYOUTS)
def test_ints(cells, layout):
    parsed = number_lists.ints(json.dumps(cells, **layout).encode(), -1)
    assert parsed.tolist() == [-1 if cell is None else cell for cell in cells]


@given(st.lists(NUMBERS, min_size=1), LAYOUTS, st.sampled_from([1, 700]))
def test_floats(cells, layout, times):
    assert same(number_lists.floats(json.dumps(cells * times, **layout).encode()), cells * times)


@given(st.lists(st.lists(NUMBERS, min_size=1, max_size=5), min_size=1), LAYOUTS)
def test_ragged_rows(rows, layout):
    columns = number_lists.columns_of_rows(json.dumps(rows, **layout).encode())
    assert same(columns, list(zip_longest(*rows)))


@pytest.mark.parametrize(
    "text", [b"[]", b"[ ]", b'["1"]', b"[true]", b"[[1]]", b"[{}]", b"7", b"123", b'"1,1"']
)
def test_other_lists_are_left_to_the_general_parser(text):
    assert number_lists.ints(text, -1) is None
    assert number_lists.floats(text) is None


@pytest.mark.parametrize("text", [b"[]", b"[[]]", b"[[1],[]]", b"[[1],2]", b"[[[1]]]", b'[["a"]]'])
def test_other_rows_are_left_to_the_general_parser(text):
    assert number_lists.columns_of_rows(text) is None


@pytest.mark.parametrize("trap", ["},{", "}],[", [{}, {}], [[{}], [{}]], None])
@pytest.mark.parametrize("bite", [1, 40])
def test_a_long_list_is_cut_only_between_its_items(monkeypatch, trap, bite):
    monkeypatch.setattr(lazy_json, "BITE", bite)

    def unparsed(value):
        return Raw(json.dumps(value, separators=(",", ":")).encode())

    items = [{"row": row, "trap": trap if row % 4 == 1 else 0} for row in range(12)]
    assert lazy_json.whole(unparsed(items)) == items
    rows = [[*range(item["row"] % 5), item] for item in items]
    table = WireTable.from_rows("markers", unparsed({"schema": {"a": 0, "e": 4}, "data": rows}))
    columns = list(zip_longest(*rows))
    assert [tuple(table.objects(key)) for key in "ae"] == [columns[0], columns[4]]


def test_bad_utf8_in_a_long_list_spoils_only_its_own_text(monkeypatch):
    monkeypatch.setattr(lazy_json, "BITE", 1)
    parsed = lazy_json.whole(Raw(b'[{"a":1},{"a":"\xff"},{"a":2},{"a":3}]'))
    assert [item["a"] for item in parsed] == [1, "\ufffd", 2, 3]


def test_an_address_beyond_63_bits_is_not_clamped():
    assert number_lists.ints(b"[1,18446744071578845184]", -1) is None

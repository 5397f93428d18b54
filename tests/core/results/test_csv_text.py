import csv
import io

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schedlab_core.files.csv_text import csv_bytes, unguard


def rows_of(table):
    return list(csv.reader(io.StringIO(csv_bytes(table).decode(), newline="")))


@pytest.mark.parametrize("text", ["=1+1", "+1", "-x", "@SUM(A1)", "\t=1", "\r=1", " =1"])
def test_what_a_spreadsheet_would_compute_is_marked_as_text(text):
    assert rows_of(pa.table({text: [text]})) == [[f"'{text}"], [f"'{text}"]]


def test_other_values_are_written_as_they_are():
    table = pa.table(
        {
            "text": ["<script>", 'a"b\n'],
            "number": [-0.1, None],
            "flag": [True, False],
            "list": [["=a", "b"], []],
        }
    )
    assert csv_bytes(table, header=False) == b'<script>,-0.1,true,\'=a|b\n"a""b\n",,false,\n'


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("='+-@ \t\r\n\",aé"), min_size=1))
def test_any_text_comes_back_exactly(texts):
    _, *rows = rows_of(pa.table({"text": texts, "row": range(len(texts))}))
    assert [unguard(text) for text, _ in rows] == texts

import weakref

import numpy as np
import pyarrow as pa

from schedlab_core.table_memo import once_per_table


def test_a_result_lasts_as_long_as_its_table_and_its_arguments():
    @once_per_table
    def times(table, factor):
        return np.asarray(table["x"]) * factor

    table = pa.table({"x": [1]})
    assert times(table, 2) is times(table, 2)
    assert times(table, 3) == 3
    result = weakref.ref(times(table, 3))
    del table
    assert result() is None
    assert [times(pa.table({"x": [x]}), 3) for x in range(5)] == [0, 3, 6, 9, 12]  # ids are reused

"""Parquet files, within the limits on rows and size."""

from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from schedlab_core.errors import InputError
from schedlab_core.files import limits


def read_parquet(data: bytes, name: str) -> pa.Table:
    try:
        metadata = pq.read_metadata(pa.BufferReader(data))
        limits.check_rows(name, metadata.num_rows)
        groups = (metadata.row_group(index) for index in range(metadata.num_row_groups))
        limits.check_size(name, sum(group.total_byte_size for group in groups))
        limits.check_size(name, 8 * metadata.num_rows * metadata.num_columns)
        # One long text, repeated, is small on disk: measure it before spelling it out.
        paths = [metadata.schema.column(index).path for index in range(metadata.num_columns)]
        table = pq.ParquetFile(pa.BufferReader(data), read_dictionary=paths).read()
        table.validate(full=True)
        limits.check_size(name, sum(_spelt_out_bytes(column.chunks) for column in table.columns))
        return table.rename_columns(table.column_names)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{name}: damaged Parquet data ({error}); copy it again") from None


def _spelt_out_bytes(chunks: Collection[pa.Array]) -> int:
    total = 0
    for chunk in chunks:
        if pa.types.is_list(chunk.type) or pa.types.is_large_list(chunk.type):
            total += _spelt_out_bytes([chunk.flatten()])
        elif pa.types.is_dictionary(chunk.type):
            lengths = pc.binary_length(chunk.dictionary).take(chunk.indices)
            total += pc.sum(lengths).as_py() or 0
    return total

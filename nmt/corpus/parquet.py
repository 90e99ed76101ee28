"""Reads Parquet, which needs the `parquet` extra."""

import io
from importlib.util import find_spec

from nmt.corpus.records import Records
from nmt.errors import UserError
from nmt.text.archives import check_expansion, is_packed
from nmt.text.files import TextFile, read_chunks

_BATCH_ROWS = 256


def parquet_records(file: TextFile) -> Records:
    """Yields a Parquet file's records, which it reads in batches."""
    if not find_spec("pyarrow"):
        raise UserError(f"{file} is a Parquet file, which needs the `parquet` extra: pip install pyarrow")
    import pyarrow.parquet

    source = io.BytesIO(b"".join(read_chunks(file))) if is_packed(file.path) else file.path
    number, unpacked, packed = 1, 0, file.path.stat().st_size
    try:
        with pyarrow.parquet.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False) as table:
            size = sum(table.metadata.row_group(index).total_byte_size for index in range(table.num_row_groups))
            check_expansion(file, max(table.metadata.num_rows, size), packed)
            for batch in table.iter_batches(_BATCH_ROWS, use_threads=False):
                check_expansion(file, unpacked := unpacked + batch.nbytes, packed)
                yield from enumerate(batch.to_pylist(maps_as_pydicts="lossy"), start=number)
                number += len(batch)
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise UserError(f"{file} is a cut-off or damaged Parquet file ({error!s:.200}). Fetch it again.") from None

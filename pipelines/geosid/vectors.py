"""Between Arrow list columns and NumPy matrices."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray


def to_matrix(column: pa.Array | pa.ChunkedArray) -> NDArray[np.float32]:
    """One or more lists of equal length as the rows of a matrix."""
    values = pc.list_flatten(column).to_numpy(zero_copy_only=False)
    return np.asarray(values, dtype=np.float32).reshape(len(column), -1)


def to_lists(matrix: NDArray[np.float32]) -> pa.Array:
    # Spark does not take fixed-size lists.
    offsets = np.arange(len(matrix) + 1, dtype=np.int32) * matrix.shape[1]
    return pa.ListArray.from_arrays(offsets, np.ravel(matrix))

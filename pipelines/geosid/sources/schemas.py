"""What the reader returns."""

from typing import NamedTuple

import pyarrow as pa

ATTRIBUTES = ("name", "category", "brand", "rating", "price")
"""Descriptive columns. They are text, and never reject a row."""

_PLACE = [
    ("latitude", pa.float64()),
    ("longitude", pa.float64()),
    *((attribute, pa.string()) for attribute in ATTRIBUTES),
]
CHECKIN_SCHEMA = pa.schema(
    [
        ("user_id", pa.string()),
        ("poi_id", pa.string()),
        ("time", pa.timestamp("us", "UTC")),
        ("utc_offset_minutes", pa.int32()),
        *_PLACE,
    ]
)
POI_SCHEMA = pa.schema([("poi_id", pa.string()), *_PLACE])
REJECT_SCHEMA = pa.schema([("row", pa.int64()), ("reason", pa.string()), ("text", pa.string())])


class Batch(NamedTuple):
    """A stretch of a file. Each of its rows that is not blank is in exactly one of the two."""

    rows: pa.Table
    rejects: pa.Table

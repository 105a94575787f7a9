"""One JSON record as one flat row of text."""

import json
from typing import Any

_AXES = {
    **dict.fromkeys(("latitude", "lat"), "latitude"),
    **dict.fromkeys(("longitude", "lon", "lng", "long"), "longitude"),
}


def flatten(record: Any) -> tuple[dict[str, Any], str | None]:
    """The record's values under dotted names, and a reason if it cannot be a row."""
    if not isinstance(record, dict):
        return {}, "not a JSON object"
    if not is_feature(record):
        return _dotted(record), None
    properties, geometry = record.get("properties"), record.get("geometry")
    row = _dotted(properties) if isinstance(properties, dict) else {}
    if record.get("id") is not None and "id" not in row:
        row.pop("@id", None)  # Overpass repeats the feature's id there
        row["id"] = record["id"]
    # A position among the properties stands in where the geometry is an outline, or is absent.
    row = {_AXES.get(key.lower(), key): value for key, value in row.items()}
    match geometry:
        case {"type": "Point", "coordinates": [longitude, latitude, *_]}:
            return row | {"latitude": latitude, "longitude": longitude}, None
        case _:
            fault = "geometry is not a point" if geometry and "latitude" not in row else None
            return {"latitude": None, "longitude": None} | row, fault


def is_feature(record: Any) -> bool:
    return isinstance(record, dict) and (
        record.get("type") == "Feature" or record.keys() >= {"geometry", "properties"}
    )


def render(value: Any) -> str | None:
    """A value as the text it would be in a CSV file."""
    match value:
        case None:
            return None
        case str():
            # Text cut in the middle of an emoji holds half a surrogate pair, which is no character.
            return value if value.isascii() else value.encode(errors="ignore").decode()
        case list():
            return ", ".join(filter(None, map(render, value)))
        case dict() | bool():
            return render(dump(value))
        case _:
            return str(value)


def dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def nests_deeper(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(nests_deeper(child, levels - 1) for child in children)


def _dotted(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    row = {}
    for key, value in record.items():
        if isinstance(value, dict):
            row.update(_dotted(value, f"{prefix}{key}."))
        else:
            row[prefix + key] = value
    return row

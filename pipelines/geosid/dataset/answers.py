"""What look-up and search share: their arguments' checks and their columns."""

import polars as pl

from geosid.core.errors import InputError
from geosid.core.geo import haversine_km

Position = tuple[float, float]

COLUMNS = ("poi_id", "item_id", "sid", "name", "category", "latitude", "longitude")


def require_position(near: Position | None) -> None:
    if near is not None and not (len(near) == 2 and abs(near[0]) <= 90 and abs(near[1]) <= 180):
        raise InputError(
            f"{near} is not a position.",
            "Give latitude (−90 to 90), then longitude (−180 to 180), in degrees.",
        )


def require_radius(radius_km: float | None) -> None:
    if radius_km is not None and not radius_km > 0:
        raise InputError(f"The radius is {radius_km} km.", "Give a radius above 0.")


def with_distance(pois: pl.DataFrame, near: Position | None) -> pl.DataFrame:
    if near is None:
        return pois.with_columns(distance_km=pl.lit(None, pl.Float64))
    km = haversine_km(*near, pois["latitude"].to_numpy(), pois["longitude"].to_numpy())
    return pois.with_columns(distance_km=pl.Series(km).fill_nan(None))


def unknown_poi(poi_id: str) -> InputError:
    return InputError(
        f"The release has no POI {poi_id!r}.",
        "Ids are text, as written in the input. A POI that is closed or merged gets no ID. Nor "
        'does one with too few check-ins, such as a new one, unless pois.keep = "all".',
    )

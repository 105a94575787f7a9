"""What changed for each POI between two releases, as SQL that both Spark and Polars run."""

from typing import TYPE_CHECKING

from geosid.geo import haversine_sql
from geosid.release.reader import StoredRelease

if TYPE_CHECKING:
    import polars as pl

MOVED_KM = 0.001


def changes_sql(*, same_codebook: bool) -> str:
    """`sid_changes`, from old_sids, old_pois, old_registry, new_sids and new_pois."""
    km = haversine_sql("old_latitude", "old_longitude", "new_latitude", "new_longitude")
    stays = "old_sid IS NOT NULL AND new_sid IS NOT NULL"
    differs = (f"old_{c} IS DISTINCT FROM new_{c}" for c in ("name", "category"))
    conditions = {
        "added": "old_sid IS NULL AND known_id IS NULL",
        "returned": "old_sid IS NULL AND known_id IS NOT NULL",
        "retired": "new_sid IS NULL",
        "renamed": f"{stays} AND ({' OR '.join(f'({d})' for d in differs)})",
        "moved": f"moved_km > {MOVED_KM}",
        "reassigned": "old_sid <> new_sid",
    } | ({} if same_codebook else {"kept": "old_sid = new_sid"})
    selects = (
        f"SELECT poi_id, item_id, '{change}' AS change, old_sid, new_sid, moved_km "
        f"FROM paired WHERE {condition}"
        for change, condition in conditions.items()
    )
    return f"""
        WITH earlier AS ({_side("old")}), later AS ({_side("new")}),
        known AS (SELECT DISTINCT poi_id AS known_id FROM old_registry),
        joined AS (
            SELECT *, coalesce(new_id, old_id) AS poi_id, coalesce(new_item, old_item) AS item_id
            FROM earlier FULL JOIN later ON earlier.old_id = later.new_id
        ),
        paired AS (
            SELECT *, {km} AS moved_km FROM joined LEFT JOIN known ON joined.poi_id = known.known_id
        )
        {" UNION ALL ".join(selects)}
    """


def changes_between(old: StoredRelease, new: StoredRelease) -> "pl.DataFrame":
    import polars as pl

    tables = {"old_registry": old.table("registry", ["poi_id"])}
    for side, release in (("old", old), ("new", new)):
        tables[f"{side}_sids"] = release.table("sids", ["poi_id", "item_id", "sid"])
        tables[f"{side}_pois"] = release.table("pois", ["poi_id", *_COMPARED])
    query = changes_sql(same_codebook=old.manifest.codebook_id == new.manifest.codebook_id)
    return pl.SQLContext(tables).execute(query).sort("poi_id", "change").collect()


_COMPARED = ("name", "category", "latitude", "longitude")


def _side(side: str) -> str:
    compared = ", ".join(f"p.{column} AS {side}_{column}" for column in _COMPARED)
    return (
        f"SELECT s.poi_id AS {side}_id, s.item_id AS {side}_item, s.sid AS {side}_sid, {compared} "
        f"FROM {side}_sids AS s JOIN {side}_pois AS p ON s.poi_id = p.poi_id"
    )

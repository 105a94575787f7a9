"""Everything the report says, as plain JSON values of bounded size."""

from collections.abc import Sequence
from itertools import chain

import polars as pl

from geosid.report import activity, codes, funnel, groups, history, places
from geosid.report.examples import named_examples, of_check
from geosid.report.scanning import SENTENCE_CHARS, Facts, cut
from geosid.report.verdict import check_results, verdict
from geosid.storage.manifest import Manifest
from geosid.storage.tables import TableFolder

TABLES = (
    "checkins",
    "checks",
    "code_usage",
    "codebook_stats",
    "pois",
    "registry",
    "rejects",
    "sid_changes",
    "sids",
    "trajectories",
)
"""Those that the report reads."""

_SHOWN_NOTES = 50
_RELEASE = {"release_id", "parent", "kind", "restores", "created", "day", "codebook_id", "fit"}


def gather_facts(tables: TableFolder, manifest: Manifest, ancestors: Sequence[Manifest]) -> Facts:
    """`ancestors` is newest first. Tables that break their contracts are not read."""
    checks = check_results(tables)
    notes = pl.DataFrame({"note": manifest.notes[:_SHOWN_NOTES]}, schema={"note": pl.String})
    geo_layer = manifest.settings.get("codebook", {}).get("geo_layer")
    audit = {
        "release": manifest.model_dump(mode="json", include=_RELEASE) | {"geo_layer": geo_layer},
        "verdict": verdict(checks, manifest),
        "notes": notes.select(cut(pl.col("note"), SENTENCE_CHARS)).to_series().to_list(),
        "checks": checks,
    }
    if any(check["name"] == "broken_contracts" and not check["passed"] for check in checks):
        return audit
    examples, changes = named_examples(tables, manifest), history.changes(tables)
    for check in checks:
        check["examples"] = of_check(check["name"], examples)
    all_groups = groups.count_groups(tables)
    spread = groups.spread(tables, all_groups, manifest.fit.scheme)
    named = chain(*examples.values(), changes["examples"])
    items = {poi["item_id"] for poi in named if poi["is_live"]}
    worst = {group["prefix"] for group in chain(*spread["groups"].values())}
    return audit | {
        "funnel": funnel.funnel(manifest, examples),
        "rejects": funnel.rejects(tables),
        "volume": activity.volume(tables, manifest),
        "trajectories": activity.trajectory_lengths(tables),
        "layers": codes.layers(tables, manifest),
        **spread,
        "map": places.poi_map(tables, all_groups, items, worst, manifest.fit.scheme),
        "changes": changes,
        "trends": history.trends(manifest, ancestors),
    }

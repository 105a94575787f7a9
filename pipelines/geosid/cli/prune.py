from typing import Annotated

import typer

from geosid.cli.console import Json, Overrides, out, print_json
from geosid.cli.options import Output, Target, locations
from geosid.pipeline.pruning import delete_release, prunable, stored_models
from geosid.storage.iceberg.follower import Follower
from geosid.storage.locks import require_held
from geosid.storage.publishing import current_manifest
from geosid.storage.reader import find_release
from geosid.storage.store import open_store


def prune(
    keep: Annotated[
        int, typer.Option(min=1, metavar="N", help="How many of the newest releases to keep.")
    ],
    target: Target = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List what would be deleted, and delete nothing.")
    ] = False,
    output: Output = None,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Delete old releases with their models, abandoned runs, and what the cache no longer needs."""
    from geosid.pipeline.folder import open_plans, remove_abandoned_runs, upkeep_lock
    from geosid.pipeline.parsing import remove_unused

    where = locations(target, output, overrides)
    store = open_store(where.output)
    follower = Follower(store, where.iceberg)
    follower.require_sole()
    current = current_manifest(store)
    # A run that began from an earlier release can no longer publish.
    live = [plan for plan in open_plans(where.work) if plan.parent == current]
    doomed = prunable(store, keep, [plan.release_id for plan in live])
    models = [model for release_id in doomed for model in stored_models(store, release_id)]
    if not dry_run:
        with upkeep_lock(where.work):
            follower.catch_up(without=doomed)
            for release_id in doomed:
                require_held(where.work)
                delete_release(store, release_id)
            remove_abandoned_runs(where.work)
            in_use = (file for plan in open_plans(where.work) for file in plan.inputs)
            remove_unused(where.work / "cache", [*find_release(store).manifest.inputs, *in_use])
    if as_json:
        print_json({"deleted": doomed, "deleted_models": models, "dry_run": dry_run})
        return
    verb = "Would delete" if dry_run else "Deleted"
    out.print(f"{verb}: {', '.join(doomed) or 'no release'}.", soft_wrap=True)
    if models:
        out.print(f"{verb} their models: {', '.join(models)}.", soft_wrap=True)

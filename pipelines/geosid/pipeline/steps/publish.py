"""Make the audited tables the current release."""

from geosid.pipeline.inputs import parsers_of
from geosid.pipeline.parsing import note_readings
from geosid.pipeline.results import Audited, Published
from geosid.pipeline.run import Run
from geosid.storage.iceberg.follower import Follower
from geosid.storage.publishing import StaleAuditError, publish


def run(run: Run) -> Published:
    parsers = parsers_of(run.settings, run.cache, run.plan.parent)
    note_readings(run.cache, parsers.values(), alone=True)
    audited = run.result(Audited)
    try:
        publish(
            run.store,
            run.tables.path,
            audited.manifest,
            audited.inherited,
            run.plan.exclusions,
            run.workers(run.store.root),
        )
    except StaleAuditError:
        run.folder.clear()
        raise
    Follower(run.store, run.settings.iceberg).show_current(run.plan.release_id)
    return Published()

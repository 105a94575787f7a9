"""Make the audited tables the current release."""

from geosid.release.manifest import Manifest
from geosid.release.publishing import StaleAuditError, publish
from geosid.runs.folder import Facts
from geosid.runs.run import Run


def run(run: Run) -> Facts:
    try:
        publish(run.store, run.tables.path, Manifest(**run.facts["manifest"]))
    except StaleAuditError:
        run.folder.clear()
        raise
    return {}

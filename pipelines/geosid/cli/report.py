from itertools import dropwhile, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from geosid.cli.console import Json, Overrides, out, print_json
from geosid.cli.options import Output, Target, store_at
from geosid.errors import InputError
from geosid.release.reader import find_release, history
from geosid.release.store import FolderStore, Store


def report(
    target: Target = None,
    release: Annotated[
        str | None, typer.Option(metavar="ID", help="An earlier release than the current one.")
    ] = None,
    to: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the page.")] = Path(
        "report.html"
    ),
    output: Output = None,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Rebuild a release's data-quality report, or print its facts for a monitor."""
    from geosid.quality.report import TABLES, TREND_RELEASES, gather_facts, write_report
    from geosid.release.tables import TableFolder

    store = store_at(target, output, overrides)
    stored = find_release(store, release)
    page = to.expanduser().absolute()
    if not as_json:
        _require_free(page, store)
    manifests = (earlier.manifest for earlier in history(store))
    older = dropwhile(lambda manifest: manifest.sequence >= stored.manifest.sequence, manifests)
    ancestors = list(islice(older, TREND_RELEASES))
    with TemporaryDirectory(prefix="geosid-report-") as scratch:
        tables = TableFolder(Path(scratch))
        for table in TABLES:
            stored.fetch(table, tables.path)
        if as_json:
            print_json(gather_facts(tables, stored.manifest, ancestors))
        else:
            write_report(page, tables, stored.manifest, ancestors)
            out.print(str(page), soft_wrap=True)


def _require_free(page: Path, store: Store) -> None:
    if isinstance(store, FolderStore):
        releases = (store.root / "releases").resolve()
        if page.resolve().is_relative_to(releases):
            raise InputError(
                f"{page} is inside {releases}, and a published release never changes.",
                "Give --to a file somewhere else.",
            )
    if page.is_dir():
        raise InputError(f"{page} is a folder.", f"Name a file, such as --to {page}/report.html.")

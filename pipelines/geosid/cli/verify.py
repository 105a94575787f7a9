from typing import Annotated

import typer

from geosid.cli.console import Json, Overrides, out, print_json
from geosid.cli.options import Output, Target, store_at
from geosid.errors import CorruptReleaseError
from geosid.release.manifest import RESTORE
from geosid.release.reader import find_release, history
from geosid.release.upkeep import damage


def verify(
    target: Target = None,
    release: Annotated[str | None, typer.Option(metavar="ID", help="Only this release.")] = None,
    output: Output = None,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Check every file of every release against its checksum."""
    store = store_at(target, output, overrides)
    chosen = find_release(store, release)
    found = {}
    for stored in [chosen] if release else history(store):
        name = stored.manifest.release_id
        found[name] = damage(stored)
        if not as_json:
            verdict = "damaged" if found[name] else f"{len(stored.manifest.files)} files are intact"
            out.print(f"{name}: {verdict}")
    problems = [problem for problems in found.values() for problem in problems]
    if as_json:
        print_json({"intact": not problems, "problems": found})
    if problems:
        raise CorruptReleaseError("\n".join(problems), RESTORE)

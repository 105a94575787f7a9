"""A release in a few lines, or as JSON."""

from typing import TYPE_CHECKING, Any

from rich.table import Table

from geosid.cli.console import err, out, print_json
from geosid.core.errors import StoreError
from geosid.dataset.summary import key_facts, remarks, summarise
from geosid.storage.reader import find_release
from geosid.storage.store import open_store

if TYPE_CHECKING:
    from geosid.pipeline.folder import Outcome

_FATES = ("read", "kept", "duplicates", "filtered", "rejected")


def print_outcome(outcome: "Outcome", output: str, *, as_json: bool) -> None:
    published = outcome.state == "published"
    try:
        release = find_release(open_store(output), outcome.message if published else None)
        summary = summarise(release)
    except StoreError as error:
        if not published:
            raise
        err.print(f"Warning: there is no summary. {error.cause}", soft_wrap=True)
        if as_json:
            print_json({"release_id": outcome.message, "published": True, "message": None})
        else:
            out.print(f"Published {outcome.message}", soft_wrap=True)
        return
    if as_json:
        print_json(
            summary | {"published": published, "message": None if published else outcome.message}
        )
    elif published:
        print_summary(summary)
        out.print(f"Published {release.location}", soft_wrap=True)
    else:
        out.print(outcome.message, soft_wrap=True)


def print_summary(summary: dict[str, Any]) -> None:
    counts = summary["counts"]
    funnel = Table("rows", box=None, pad_edge=False)
    for fate in _FATES:
        funnel.add_column(fate, justify="right")
    for source, title in (("checkins", "check-ins"), ("pois", "catalogue")):
        if counts[f"{source}_read"]:
            funnel.add_row(title, *(f"{counts[f'{source}_{fate}']:,}" for fate in _FATES))
    grid = Table.grid(padding=(0, 3))
    for name, text in key_facts(summary).items():
        grid.add_row(name, text)
    out.print(funnel, "", grid, "")
    for line in remarks(summary):
        out.print(line, soft_wrap=True)

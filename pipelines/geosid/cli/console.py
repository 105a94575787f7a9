"""What the commands share: results go to stdout, all else to stderr, and text is never markup."""

import json
import re
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table

out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. May be repeated."),
]


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, default=str, allow_nan=False))


def print_wide(table: Table) -> None:
    """At its own width: squeezed into a narrow terminal, values would wrap or be cut short."""
    table.width = out.measure(table, options=out.options.update_width(1000)).maximum
    out.print(table, crop=False)


def plain(text: str) -> str:
    """Messages quote the input, whose control characters must not reach the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], text)

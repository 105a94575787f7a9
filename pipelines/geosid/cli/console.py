"""What the commands share: results go to stdout, all else to stderr, and text is never markup."""

import json
from typing import Annotated

import typer
from rich.console import Console

out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. May be repeated."),
]


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, default=str, allow_nan=False))

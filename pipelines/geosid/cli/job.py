"""The command line of the spark-submit jobs."""

from pathlib import Path
from typing import Annotated, NoReturn

import typer

from geosid.cli import exit_after
from geosid.cli.console import Overrides
from geosid.cli.options import Day, Refit
from geosid.cli.summary import print_outcome
from geosid.config import load_settings


def main(step: str) -> NoReturn:
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)

    @app.command(
        help=f"Run the {step} step. Give --date and --refit to ingest; the rest follow it."
    )
    def job(
        config: Annotated[Path, typer.Option(help="A TOML settings file.")],
        run_id: Annotated[str, typer.Option(help="The same for all steps. It names the release.")],
        overrides: Overrides = None,
        day: Day = None,
        refit: Refit = False,
    ) -> None:
        from geosid.steps.runner import run_step

        settings = load_settings(config, overrides or [])
        if outcome := run_step(step, settings, run_id, day.date() if day else None, refit=refit):
            print_outcome(outcome, settings.output, as_json=False)

    exit_after(app)

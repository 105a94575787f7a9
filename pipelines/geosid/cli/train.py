import math
import time
from datetime import UTC, datetime
from typing import Annotated, Any

import typer

from geosid.cli.console import Json, Overrides, out, print_json
from geosid.cli.options import MOMENT_FORMATS, Output, ReleaseId, Target, locations, model_settings
from geosid.core.errors import InputError
from geosid.storage.reader import find_release
from geosid.storage.store import open_store

Models = Annotated[
    str | None,
    typer.Option(
        metavar="NAME,...", help="The models to train. Default: the setting train.models."
    ),
]


def train(
    target: Target = None,
    models: Models = None,
    at: Annotated[
        datetime | None,
        typer.Option(
            formats=MOMENT_FORMATS,
            metavar="TIME",
            help="Recommend for this moment, such as 2024-03-05T19:00-05:00. "
            "Default: the first full hour after the release's last check-in.",
        ),
    ] = None,
    release: ReleaseId = None,
    output: Output = None,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Train recommenders, and store each with every user's top N in OUTPUT/models/RELEASE/NAME."""
    from geosid.dataset.history import HOUR
    from geosid.pipeline.progress import say, showing
    from geosid.recommend.inputs import read_training_data
    from geosid.recommend.publishing import fallback_file, publish_model, serving_files
    from geosid.recommend.recommender import ArtifactStore, Exporting, choose_models, conditions
    from geosid.recommend.scoring import choose_targets, score
    from geosid.recommend.storage import refuse_if_handicapped

    settings = model_settings(target, overrides, output)
    refuse_if_handicapped(settings.evaluation)
    names = choose_models(models or ",".join(settings.train.models), settings)
    where = locations(target, output, overrides)
    stored = find_release(open_store(where.output), release)
    data, checkins = read_training_data(ArtifactStore(stored, where.work), settings, names, say)
    last = checkins.last_time
    moment = at.timestamp() if at else math.floor(last / HOUR + 1) * HOUR
    if moment <= last:
        raise InputError(
            f"--at is not after the release's last check-in, {_written(last)}.",
            "Give a later time.",
        )
    if outliers := (checkins.visits.time >= moment).sum():
        say(
            f"Recommending for {_written(moment)}. Check-ins that are dated long after the rest "
            f"are left out: {outliers:,}, up to {_written(checkins.visits.time.max())}."
        )
    queries = checkins.next_queries(moment)
    can_score = len(checkins.targets(settings.evaluation.split))
    targets = choose_targets(checkins, settings.evaluation) if can_score else None
    fallback = fallback_file(data.items, checkins)

    results: list[dict[str, Any]] = []
    for number, name in enumerate(names, start=1):
        started = time.monotonic()
        with showing(f"{number}/{len(names)} {name}"):
            model = data.model(name)
            files = serving_files(model, data.items, queries, settings.train.top) | fallback
            files |= model.exports(checkins) if isinstance(model, Exporting) else {}
            facts = {
                "time": _written(moment),
                "users": len(queries),
                **conditions(name, settings),
                "scores": None if targets is None else score(model, data.items, checkins, targets),
                "seconds": time.monotonic() - started,
            }
            results.append(result := publish_model(stored, name, data, files, facts))
        if not as_json:
            scores = result["scores"]
            quality = f", Recall@10 {scores['recall_10']:.3f}" if scores else ""
            out.print(
                f"Stored {result['location']}: {len(queries):,} users{quality}", soft_wrap=True
            )
    if as_json:
        print_json(results)


def _written(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat()

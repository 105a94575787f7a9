"""All that `evaluate` and `train` read before any model is fitted."""

from collections.abc import Callable, Collection

from geosid.config.models import ModelSettings
from geosid.query.items import read_items
from geosid.recommend.log import Log, read_log
from geosid.recommend.recommender import Lesson, Workshop
from geosid.recommend.side_inputs import read_side_inputs


def read_course(
    workshop: Workshop,
    settings: ModelSettings,
    models: Collection[str],
    say: Callable[[str], object],
) -> tuple[Lesson, Log]:
    """What the models may learn from, and every check-in."""
    release = workshop.release
    items, side = read_items(release), None
    if "dpgr" in models and release.manifest.counts.get("checkins_kept"):
        side = read_side_inputs(settings, release.table("checkins", ["user_id"])["user_id"], say)
    checkins = read_log(release, items, side)
    return Lesson(items, checkins.past, settings, workshop), checkins

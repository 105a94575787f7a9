"""What a file is read as."""

from enum import StrEnum


class Role(StrEnum):
    CHECKINS = "checkins"
    """Check-ins with no catalogue beside them, so each needs a position."""
    CHECKINS_WITH_CATALOGUE = "checkins_with_catalogue"
    POIS = "pois"

    @property
    def section(self) -> str:
        """The table of the settings file that configures this role."""
        return "pois" if self is Role.POIS else "checkins"

    @property
    def required(self) -> tuple[str, ...]:
        """The columns without which a file cannot be read."""
        visit = () if self is Role.POIS else ("user_id", "poi_id", "time")
        position = () if self is Role.CHECKINS_WITH_CATALOGUE else ("latitude", "longitude")
        return visit + position

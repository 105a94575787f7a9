"""What a file is read as."""

from enum import StrEnum


class Role(StrEnum):
    CHECKINS = "checkins"
    """Check-ins with no catalogue beside them, so each needs a position."""
    CHECKINS_WITH_CATALOGUE = "checkins_with_catalogue"
    POIS = "pois"
    EVENTS = "events"
    USERS = "users"

    @property
    def section(self) -> str:
        """The table of the settings file that configures this role."""
        return "checkins" if self is Role.CHECKINS_WITH_CATALOGUE else self.value

    @property
    def required(self) -> tuple[str, ...]:
        """The columns without which a file cannot be read."""
        visit, position = ("user_id", "poi_id", "time"), ("latitude", "longitude")
        return {
            Role.CHECKINS: visit + position,
            Role.CHECKINS_WITH_CATALOGUE: visit,
            Role.POIS: position,
            Role.EVENTS: ("user_id", "content_id", "time"),
            Role.USERS: ("user_id",),
        }[self]

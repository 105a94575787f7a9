"""A synthetic city: districts, chains, and users with habits. None of it is real."""

from datetime import datetime

import numpy as np
import polars as pl

CENTRE = (48.0, -30.0)  # in the Atlantic, so that nobody takes it for a real place
FIRST_DAY = datetime(2024, 3, 1)

_KINDS = {
    "Coffee Shop": "Coffee Espresso Roasters",
    "Burger Joint": "Burgers Grill Diner",
    "Pizza Place": "Pizza Pizzeria Slice",
    "Ramen Restaurant": "Ramen Noodles",
    "Sushi Restaurant": "Sushi Omakase",
    "Bakery": "Bakery Bread Patisserie",
    "Bar": "Tavern Taproom Pub",
    "Supermarket": "Market Grocers Foods",
    "Pharmacy": "Pharmacy Chemist",
    "Bookstore": "Books Bookshop",
    "Gym": "Gym Fitness Yoga",
    "Park": "Park Gardens Green",
    "Museum": "Museum Gallery",
    "Cinema": "Cinema Pictures",
    "Hotel": "Hotel Inn Suites",
    "Train Station": "Station Junction",
}
_NAMES = (
    "Amber Anchor Beacon Birch Canal Cedar Copper Corner Crown Falcon Garden Golden Harbour "
    "Juniper Lantern Maple Meadow Northern Orchard River Royal Silver Sunset Union Willow"
)


def synthetic_city(
    pois: int = 1200, users: int = 300, checkins: int = 40_000, days: int = 60, seed: int = 0
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A catalogue and its check-ins."""
    rng = np.random.default_rng(seed)
    districts = 12
    district = np.arange(pois) % districts
    centres = CENTRE + rng.normal(0, 0.07, (districts, 2))
    position = centres[district] + rng.normal(0, 0.008, (pois, 2))
    category = rng.choice(list(_KINDS), pois)
    # A few first words are far commoner than the rest, which makes chains.
    first_words = _NAMES.split()
    first = rng.choice(first_words, pois, p=_zipf(len(first_words)))
    catalogue = pl.DataFrame(
        {
            "poi_id": [f"p{n:05d}" for n in range(pois)],
            "name": [
                f"{a} {rng.choice(_KINDS[b].split())}" for a, b in zip(first, category, strict=True)
            ],
            "category": category,
            "latitude": position[:, 0].round(6),
            "longitude": position[:, 1].round(6),
        }
    )

    user = rng.choice(users, checkins, p=_zipf(users, 0.5))
    at_home = rng.random(checkins) < 0.8
    visited_district = np.where(at_home, user % districts, rng.integers(districts, size=checkins))
    per_district = pois // districts
    poi = (
        rng.choice(per_district, checkins, p=_zipf(per_district, 0.5)) * districts
        + visited_district
    )
    seconds = rng.integers(days, size=checkins) * 86_400 + rng.integers(
        7 * 3600, 23 * 3600, checkins
    )
    visits = pl.DataFrame(
        {
            "user_id": [f"u{n:04d}" for n in user],
            "poi_id": catalogue["poi_id"].gather(poi),
            "time": np.datetime64(FIRST_DAY, "us") + seconds * np.timedelta64(1, "s"),
        }
    )
    return catalogue, visits.with_columns(pl.col("time").dt.replace_time_zone("UTC")).sort(
        "time", "user_id", "poi_id"
    )


def _zipf(n: int, exponent: float = 1.0) -> list[float]:
    weights = np.arange(1, n + 1) ** -exponent
    return list(weights / weights.sum())

"""Which of a file's columns is which of ours."""

import re
import unicodedata
from collections.abc import Container, Iterable, Sequence
from functools import cache, lru_cache

from geosid.sources.input_file import InputFile
from geosid.sources.role import Role
from geosid.sources.schemas import DESCRIPTIVE

UTC_TIMES = "utctime utctimestamp utcdatetime timeutc timestamputc datetimeutc"
LOCAL_TIMES = "localtime localtimestamp localdatetime timelocal timestamplocal datetimelocal"
_OTHER_TIMES = (
    "time timestamp datetime date ts createdat checkintime checkindate checkintimestamp "
    "checkedinat visittime visitdate visitedat eventtime unixtime epoch timestampms"
)

# Spellings are as `fold` leaves them. An earlier group wins; two columns of one group are
# ambiguous. Words with several meanings (location, place, type, x, y) are left out on purpose.
_PLACE = {
    "poi_id": (
        "poiid venueid placeid locationid locid businessid spotid gmapid fsqid fsqplaceid",
        "itemid osmid",
    ),
    "latitude": ("latitude lat", "venuelatitude poilatitude venuelat poilat locationlat"),
    "longitude": (
        "longitude lon lng long",
        "venuelongitude poilongitude venuelon venuelng poilon poilng locationlon locationlng",
    ),
    "name": ("poiname venuename placename businessname locationname spotname", "name"),
    "category": (
        "categoryname venuecategoryname poicategoryname poicatname catname",
        "category venuecategory poicategory placecategory",
        "categories",
    ),
    "brand": ("brandname", "brand"),
    "rating": ("rating avgrating",),
    "price": ("price pricelevel pricerange pricetier attributesrestaurantspricerange2",),
}
_CHECKINS = {
    "user_id": ("userid", "user uid"),
    "time": (f"{UTC_TIMES} {LOCAL_TIMES} {_OTHER_TIMES}",),
    "utc_offset_minutes": (
        "utcoffsetminutes timezoneoffsetminutes utcoffset timezoneoffset tzoffset",
        "timezone",
    ),
    **_PLACE,
}
# Only in a catalogue do `id` and `stars` belong to the place and not to a visit.
_POIS = _PLACE | {"poi_id": (*_PLACE["poi_id"], "id"), "rating": (*_PLACE["rating"], "stars")}
_EVENTS = {
    "user_id": _CHECKINS["user_id"],
    "content_id": ("contentid contentitem", "itemid videoid noteid postid articleid reviewid"),
    "category": ("contentcategory categoryname", "category topic", "categories"),
    "action": ("action actiontype", "eventtype behavior behaviour behaviortype behaviourtype"),
    "time": _CHECKINS["time"],
    "utc_offset_minutes": _CHECKINS["utc_offset_minutes"],
}
_USERS = {
    "user_id": (*_CHECKINS["user_id"], "id"),
    "age": ("ageband agegroup agerange", "age"),
    "gender": ("gender sex",),
    "city": ("homecity", "city"),
    "segment": ("segment usersegment",),
}


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """A column name without case, spaces, punctuation or RecBole's type suffix."""
    name = unicodedata.normalize("NFKC", name).strip().casefold()
    return re.sub(r":(token|float)(_seq)?$|[\W_]", "", name) or name


def is_useful(name: str, file: InputFile) -> bool:
    """Whether a column of this name could be one of ours."""
    folded = fold(name)
    chosen = file.source.columns.values()
    return folded in _known(file.role) or any(c and fold(c) == folded for c in chosen)


def candidates(ours: str, names: Sequence[str], file: InputFile) -> list[str]:
    """The columns with the best claim to be `ours`."""
    chosen = file.source.columns
    if ours in chosen:
        exact = [name for name in names if name and name == chosen[ours]]
        return exact or [name for name in names if name and fold(name) == fold(chosen[ours])]
    taken = {fold(theirs) for theirs in chosen.values()}
    for group in _spellings(file.role).get(ours, ()):
        if found := _among(names, set(group.split()) - taken):
            # Where one moment is given both ways, UTC needs no further setting.
            if _among(found, UTC_TIMES.split()):
                return [name for name in found if fold(name) not in LOCAL_TIMES.split()]
            return found
    return []


def match_columns(names: Sequence[str], file: InputFile) -> dict[str, str]:
    """Our name = theirs, for each of our columns that the file has."""
    columns = _match(_spellings(file.role), names, file)
    for ours, theirs in file.source.columns.items():
        if theirs and ours in _spellings(file.role) and ours not in columns:
            raise file.error(
                f"there is no column {theirs!r}. The columns are {_listed(names)}.",
                f"Correct {file.setting('columns')}.{ours}.",
            )
    required = set(file.role.required)
    if columns.keys() & {"latitude", "longitude"}:
        required |= {"latitude", "longitude"}
    if missing := [ours for ours in _spellings(file.role) if ours in required - columns.keys()]:
        raise file.error(
            f"no column for {', '.join(missing)}. The columns are {_listed(names)}.",
            _remedy_for_missing(missing, file, recognised=bool(columns)),
        )
    return columns


def match_attributes(
    names: Sequence[str], file: InputFile, unless: Container[str]
) -> dict[str, str]:
    """The same for the descriptive columns that are not in `unless`."""
    wanted = (ours for ours in _spellings(file.role) if ours in DESCRIPTIVE and ours not in unless)
    return _match(wanted, names, file)


def _match(wanted: Iterable[str], names: Sequence[str], file: InputFile) -> dict[str, str]:
    columns = {}
    for ours in wanted:
        found = candidates(ours, names, file)
        if len(found) > 1:
            choose = f'Choose one: {file.setting("columns")}.{ours} = "{found[0]}".'
            raise file.error(
                f"more than one column could be {ours}: {_listed(found)}.",
                choose if len(set(found)) > 1 else "Rename or remove all but one of them.",
            )
        if found:
            columns[ours] = found[0]
    return columns


def _remedy_for_missing(missing: list[str], file: InputFile, *, recognised: bool) -> str:
    remedy = f'Name it with {file.setting("columns")}.{missing[0]} = "THEIR_NAME".'
    if not recognised:
        return (
            f"{remedy} If the file has no header row, list its columns in "
            f"{file.setting('header')} or set {file.setting('format')} (snap, tsmc2014). "
            f"If the names look garbled, set {file.setting('delimiter')} or "
            f"{file.setting('encoding')}."
        )
    if file.role is Role.CHECKINS and missing == ["latitude", "longitude"]:
        return f"{remedy} If the positions are in a catalogue, set pois.path."
    return remedy


def _spellings(role: Role) -> dict[str, tuple[str, ...]]:
    return {Role.POIS: _POIS, Role.EVENTS: _EVENTS, Role.USERS: _USERS}.get(role, _CHECKINS)


@cache
def _known(role: Role) -> frozenset[str]:
    # `inspect` reads a head before it knows whether that is of check-ins or of POIs.
    tables = [_spellings(role)] if role in (Role.EVENTS, Role.USERS) else [_CHECKINS, _POIS]
    groups = (group for table in tables for groups in table.values() for group in groups)
    return frozenset(" ".join(groups).split())


def _among(names: Iterable[str], spellings: Iterable[str]) -> list[str]:
    return [name for name in names if fold(name) in spellings]


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:60]) for name in names[:30]) + (", ..." if names[30:] else "")

"""Convert between time zones and their names, so that a vector's type holds only plain data."""

import datetime
import zoneinfo
from functools import lru_cache

import pandas as pd

from rformula_nl.exceptions import DataError


def get_zone_name(zone: datetime.tzinfo | None) -> str | None:
    """Return a name that `load_zone` accepts, such as "Europe/Paris" or "UTC+05:30"."""
    if zone is None:
        return None
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):  # zoneinfo, pytz.
        return str(name)
    if (offset := zone.utcoffset(None)) is not None:
        return str(datetime.timezone(offset))
    return f"dateutil/{path}" if (path := getattr(zone, "_filename", None)) else str(zone)


@lru_cache(maxsize=64)
def load_zone(name: str) -> datetime.tzinfo:
    """Invert `get_zone_name`."""
    if name.startswith(("UTC+", "UTC-")):
        return datetime.datetime.strptime(name, "UTC%z").tzinfo  # type: ignore[return-value]
    if name.startswith(("dateutil/", "tzlocal")):
        return pd.DatetimeTZDtype(tz=name).tz
    return datetime.UTC if name == "UTC" else zoneinfo.ZoneInfo(name)


def validate_zone_name(name: str) -> str | None:
    """Return the IANA name in a ``tz`` argument, or None for the empty string."""
    try:
        return zoneinfo.ZoneInfo(name).key if name else None
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        raise DataError(f'tz = {name!r} is not a time zone such as "UTC" or "Europe/Paris".') from None

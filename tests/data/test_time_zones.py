"""Time zones survive the conversion to a name and back."""

import datetime
import zoneinfo

import pandas as pd
import pytest

from rformula_nl.data.time_zones import get_zone_name, load_zone


@pytest.mark.parametrize(
    "zone",
    [
        "UTC",
        "Europe/Paris",
        "dateutil/Europe/Paris",
        zoneinfo.ZoneInfo("America/St_Johns"),
        datetime.timezone(datetime.timedelta(hours=-3, minutes=-30), "NST"),
        datetime.timezone(datetime.timedelta(hours=5, minutes=45)),
    ],
    ids=str,
)
def test_zone_name_round_trips(zone):
    zone = pd.DatetimeTZDtype(tz=zone).tz
    restored = load_zone(get_zone_name(zone))
    for month in range(1, 13):
        instant = datetime.datetime(2022, month, 1, tzinfo=datetime.UTC)
        assert instant.astimezone(restored).utcoffset() == instant.astimezone(zone).utcoffset()

"""The range of tuned_until."""

import pytest

from engine.errors import InputError
from engine.settings import parse_settings


@pytest.mark.parametrize("date", ["9999-01-01", "0001-01-01", "2262-12-31T00:00:00+01:00"])
def test_parse_settings_refuses_tuned_until_outside_timestamp_range(date):
    with pytest.raises(InputError, match=r"tuned_until=.*1678 to 2261"):
        parse_settings({"tuned_until": date})

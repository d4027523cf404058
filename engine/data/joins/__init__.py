"""Other instruments and dated series, with the time at which each row becomes known."""

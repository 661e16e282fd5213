"""Make deliveries_june.csv to deliveries_september.csv: parcels, and how many hours each took.

No parcel is in two files. Two things change from month to month: more parcels go to the country,
and the carrier Kestrel gets slower at the Leeds depot.

Usage: python make_deliveries.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

PARCELS = 3_000  # in a month
MONTHS = {"june": 6, "july": 7, "august": 8, "september": 9}
COUNTRY_SHARES = [0.15, 0.18, 0.24, 0.30]
KESTREL_DELAYS = [0, 0, 8, 16]  # hours, at Leeds
HOURS_BY_AREA = {"city": 18, "town": 24, "country": 44}
HOURS_BY_CARRIER = {"Heron": 0, "Kestrel": -2, "Plover": 3}
DEPOTS = ["Bristol", "Glasgow", "Leeds", "Luton"]


def month_of_parcels(position: int, month: int) -> pd.DataFrame:
    """The parcels of one month, which is at this position among the months."""
    rng = np.random.default_rng(month)
    country = COUNTRY_SHARES[position]
    area_shares = [0.6 * (1 - country), 0.4 * (1 - country), country]
    days = np.sort(rng.integers(1, 31, PARCELS))
    parcels = pd.DataFrame(
        {
            "parcel": 100_000 + position * PARCELS + np.arange(PARCELS),
            "date": [f"2025-{month:02}-{day:02}" for day in days],
            "depot": rng.choice(DEPOTS, PARCELS),
            "carrier": rng.choice(list(HOURS_BY_CARRIER), PARCELS),
            "area": rng.choice(list(HOURS_BY_AREA), PARCELS, p=area_shares),
            "kilos": rng.lognormal(0.7, 0.7, PARCELS).round(1),
        }
    )
    usual_hours = parcels["area"].map(HOURS_BY_AREA) + parcels["carrier"].map(HOURS_BY_CARRIER)
    usual_hours += 0.8 * parcels["kilos"]
    is_delayed = (parcels["carrier"] == "Kestrel") & (parcels["depot"] == "Leeds")
    usual_hours += KESTREL_DELAYS[position] * is_delayed
    parcels["hours"] = (usual_hours * rng.lognormal(0, 0.2, PARCELS)).round(1)
    return parcels


def write_months(folder: Path) -> None:
    for position, (name, month) in enumerate(MONTHS.items()):
        parcels = month_of_parcels(position, month)
        parcels.to_csv(folder / f"deliveries_{name}.csv", index=False, lineterminator="\n")


if __name__ == "__main__":
    write_months(Path(sys.argv[1]))

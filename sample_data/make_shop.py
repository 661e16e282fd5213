"""Synthetic shops in two weeks. The second has a fault planted in the supplier's lead time."""

from pathlib import Path

import numpy as np
import pandas as pd

SHOPS = 300
rng = np.random.default_rng(7)
distance, footfall = rng.uniform(20, 400, SHOPS).round(), rng.normal(900, 150, SHOPS)
format_ = rng.choice(["high street", "mall", "outlet"], SHOPS)
habits = rng.normal(size=(3, SHOPS))  # what is particular to each shop, in both weeks

for week, delay in (("before", 0.0), ("after", 3.0)):
    noise = habits + 0.2 * rng.normal(size=habits.shape)
    visitors = (footfall + rng.normal(0, 20, SHOPS)).round()
    lead_days = 2 + delay + 0.01 * distance + 0.4 * noise[0]
    in_stock = 99 - 2.5 * lead_days + noise[1]
    sales = -6000 + 110 * in_stock + 6 * visitors + 400 * (format_ == "mall") + 150 * noise[2]
    frame = pd.DataFrame(
        {
            "shop_id": np.arange(1, SHOPS + 1),
            "format": format_,
            "distance": distance.astype(int),
            "visitors": visitors.astype(int),
            "lead_days": lead_days.round(2),
            "in_stock": in_stock.round(1),
            "sales": sales.round().astype(int),
        }
    )
    frame.to_csv(Path(__file__).parent / f"shops_{week}.csv", index=False)

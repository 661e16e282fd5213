"""The experiments of the paper's section 6.1, and the figures that the docs show."""

from pathlib import Path

IMAGES = Path(__file__).parents[2] / "docs" / "images"
COLOURS = ("#0072B2", "#E69F00", "#009E73")

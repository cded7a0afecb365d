"""The table that every benchmark prints."""

import argparse
import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple


class Row(NamedTuple):
    job: str
    against: str
    ours: float
    theirs: float
    unit: str
    ratio: float
    """How many times better foldin is, whichever way the unit points."""
    target: float | None
    """The lowest ratio that passes; ``None`` for a figure that is only reported."""

    @property
    def missed(self) -> bool:
        return self.target is not None and not self.ratio >= self.target


def print_table(rows: Iterable[Row]) -> None:
    """Print rows as Markdown, marking each missed target."""
    print("| Job | Against | foldin | Theirs | Unit | Ratio | Target |")
    print("|---|---|--:|--:|---|--:|--:|")
    for row in rows:
        target = "" if row.target is None else f"{row.target:.3g}" + (" **missed**" if row.missed else "")
        cells = row.job, row.against, _figure(row.ours), _figure(row.theirs), row.unit, _figure(row.ratio), target
        print("| " + " | ".join(cells) + " |")


def main(run: Callable[[Path, bool], list[Row]], description: str | None) -> None:
    """The command line of one benchmark."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds the public data sets")
    parser.add_argument("--quick", action="store_true", help="use only the smaller sizes")
    options = parser.parse_args()
    print_table(run(options.data, options.quick))


def _figure(value: float) -> str:
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"

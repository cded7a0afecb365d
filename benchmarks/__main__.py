"""Run every benchmark, foldin and its peers side by side, and print a table of ratios for each."""

import subprocess
import sys

NAMES = (
    "http_accuracy",
    "next_item",
    "believability",
    "catalogue",
    "accuracy",
    "rating_models",
    "ranking_speed",
    "sasrec",
    "serving",
    "running",
    "importing",
    "scaling",
    "cluster",
)

for name in NAMES:
    print(f"\n## {name}\n", flush=True)
    # A process each, so that one peer's threads and memory are not there for the next measurement.
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *sys.argv[1:]], check=True)

"""Agents on real `tam` processes work one board while those processes are killed. Exits 1 on any fault."""

import argparse
import sys

from tests.soak.run import show, soak
from tests.soak.scratch import scratch_home

parser = argparse.ArgumentParser(prog="python -m tests.soak", description=__doc__)
for option, default in {"--processes": 32, "--operations": 100_000, "--kills": 1_000, "--seed": 1}.items():
    parser.add_argument(option, type=int, default=default, metavar="N", help=f"default {default:,}")
parser.add_argument("--db", help="a new SQLite file, or the URL of an empty PostgreSQL database; default: a throwaway")
options = vars(parser.parse_args())
if not (options["processes"] > 0 and 0 <= options["kills"] <= options["operations"] - options["processes"]):
    parser.error("give at least one process, and more operations than kills and processes together")
with scratch_home(options.pop("db")) as database:
    sys.exit(show(soak(database, **options, progress=lambda calls: print(f"{calls:,} calls", file=sys.stderr))))

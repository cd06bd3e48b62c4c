"""The command line that the campaigns in this folder share."""

import argparse
from pathlib import Path
from typing import Any


def parse(description: str | None, quick: dict[str, Any], **full: Any) -> argparse.Namespace:
    """Return the sizes of a campaign, its `workers`, and the folder for its `results`.

    Each keyword becomes an option with that default. ``--quick`` takes those of `quick` instead.
    """
    root = Path(__file__).resolve().parents[1]
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--quick", action="store_true", help="a tiny size, in results/quick")
    parser.add_argument("--results", type=Path, help="the folder to write to (default: results)")
    parser.add_argument("--workers", type=int, help="runs at a time (default: all cores)")
    for name, value in full.items():
        kind, count = (type(value[0]), "+") if isinstance(value, list) else (type(value), None)
        parser.add_argument(f"--{name}", type=kind, nargs=count, help=f"default: {value}")
    if parser.parse_args().quick:
        parser.set_defaults(results=root / "results/quick", **full | quick)
    else:
        parser.set_defaults(results=root / "results", **full)
    return parser.parse_args()

"""Run the benchmarks, and print each as a Markdown table."""

import argparse
import importlib
import sys

from benchmarks.harness import PUBLIC_SETS, PUBLIC_SETS_ABSENT

PACKAGES = {
    "statistics": (
        "coverage",
        "traffic",
        "labels",
        "gate",
        "decisions",
        "ratings",
        "cost",
        "scores",
        "systems",
        "drift",
        "improving",
        "prompts",
        "referral",
        "checklists",
        "slices",
    ),
    "speed": (
        "store",
        "search",
        "pulling",
        "erasing",
        "numeric",
        "checks",
        "memory",
        "labelling",
        "runner",
        "interfaces",
    ),
}
NAMES = {name: f"benchmarks.{kind}.{name}" for kind, names in PACKAGES.items() for name in names}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)}")
    parser.add_argument("--quick", action="store_true", help="smaller inputs and fewer repeats")
    options = parser.parse_args()
    if not PUBLIC_SETS.is_dir():
        print(f"Some benchmarks will fail or omit rows, as {PUBLIC_SETS_ABSENT}", file=sys.stderr)
    for name in options.names or NAMES:
        rows = importlib.import_module(NAMES[name]).run(options.quick)
        print(
            f"\n## {name}\n\n| Work | judgeops | Baseline | Target | Met |\n|---|---|---|---|---|"
        )
        for row in rows:
            met = "" if row.met is None else "yes" if row.met else "**no**"
            print(
                f"| {row.work} | {row.measured} | {row.baseline} | {row.target} | {met} |",
                flush=True,
            )


if __name__ == "__main__":
    main()

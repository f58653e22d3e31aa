"""Run the benchmarks, and print each as a Markdown table."""

import argparse
import importlib

NAMES = (
    "coverage",
    "traffic",
    "labels",
    "gate",
    "scores",
    "drift",
    "store",
    "memory",
    "labelling",
    "runner",
    "interfaces",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)}")
    parser.add_argument("--quick", action="store_true", help="smaller inputs and fewer repeats")
    options = parser.parse_args()
    for name in options.names or NAMES:
        rows = importlib.import_module(f"benchmarks.{name}").run(options.quick)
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

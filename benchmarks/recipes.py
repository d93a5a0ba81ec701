"""Draw runs' validation BLEU against their training time, and print the points."""

import argparse
import statistics

from matplotlib.figure import Figure

from t2017.runs.directory import Run
from t2017.training.metrics import read_metrics


def curve(run):
    """Minutes and BLEU at each validation. The last is of the weights that the run ended with.

    Time is tokens over the run's median speed, which leaves out compiling, validation and stalls.
    """
    rows = read_metrics(run)
    speed = statistics.median(row["tokens_per_second"] for row in rows)
    points = [(x["tokens"] / speed / 60, x["valid_bleu"]) for x in rows if "valid_bleu" in x]
    result = run.result()
    return [*points[:-1], (points[-1][0], result[result["weights"]]["bleu"])]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--panel", nargs="+", action="append", required=True, help="a title, then LABEL=RUN ...")
    add("--output", required=True, metavar="FILE")
    args = parser.parse_args()
    figure = Figure(figsize=(6 * len(args.panel), 4.4), layout="constrained")
    panels = figure.subplots(1, len(args.panel), squeeze=False)[0]
    for axes, (title, *runs) in zip(panels, args.panel, strict=True):
        for label, _, folder in (run.rpartition("=") for run in runs):
            points = curve(Run(folder))
            print(f"{label}:", ", ".join(f"{bleu:.2f} at {time:.1f} min" for time, bleu in points))
            [line] = axes.plot(*zip(*points, strict=True), marker=".", lw=1)
            axes.plot(*points[-1], "o", color=line.get_color(), label=label)
        axes.set(title=title, xlabel="minutes of training", xlim=(0, None))
        axes.set_ylabel("validation sacreBLEU (13a), greedy")
        axes.grid(alpha=0.3)
        axes.legend(loc="lower right", fontsize="small")
    figure.savefig(args.output, dpi=110)


if __name__ == "__main__":
    main()

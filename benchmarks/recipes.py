"""Draw runs' validation BLEU against their training time, and print the points."""

import argparse
import itertools
import statistics

from matplotlib.figure import Figure

from t2017.runs.directory import Run
from t2017.training.metrics import read_metrics


def curve(run):
    """Minutes and BLEU at each validation. The last is of the weights that the run ended with.

    Time is tokens over their median speed, which leaves out compiling, validation and stalls.
    A polish has a median of its own.
    """
    polish_after = run.description()[0].train.polish_after
    points, minutes, tokens = [], 0, 0
    for _, (*rows,) in itertools.groupby(read_metrics(run), lambda x: x["step"] > polish_after):
        speed = statistics.median(row["tokens_per_second"] for row in rows)
        for row in rows:
            minutes += (row["tokens"] - tokens) / speed / 60
            tokens = row["tokens"]
            if "valid_bleu" in row:
                points.append((minutes, row["valid_bleu"]))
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

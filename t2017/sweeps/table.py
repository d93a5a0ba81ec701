"""A sweep's results, as a Markdown table with a row for each variant."""

import itertools
import statistics
from collections.abc import Sequence
from typing import Any

from tabulate import tabulate

from t2017.sweeps.running import scores_of
from t2017.sweeps.trials import Trial

MISSING = "-"


def results(trials: Sequence[Trial], workdir: str) -> list[dict[str, Any]]:
    """An entry for each run. One that has not finished has no scores."""
    return [
        {
            "name": trial.variant.name,
            "seed": trial.config.seed,
            "overrides": dict(trial.variant.overrides),
            "paper": trial.variant.paper and trial.variant.paper._asdict(),
            **(scores_of(trial, workdir) or {}),
        }
        for trial in trials
    ]


def format_table(entries: list[dict[str, Any]]) -> str:
    """Several seeds show as their mean and standard deviation."""
    with_paper = any(entry["paper"] for entry in entries)
    groups = itertools.groupby(entries, lambda entry: entry["name"])
    rows = [_row(list(runs), with_paper) for _, runs in groups]
    notes = ["Validation set, last checkpoint, the runs' own beam search. Perplexity is per piece."]
    for signatures in [entry["signatures"] for entry in entries if "signatures" in entry][:1]:
        notes.append(f"sacreBLEU: {signatures['bleu']}")
    if with_paper:
        notes.append(
            "Split BLEU is cased compound-split BLEU, as is the paper's. The paper's figures are "
            "for its own models and vocabulary, on newstest2013."
        )
    return "\n".join([tabulate(rows, "keys", "github", disable_numparse=True), "", *notes])


def _row(runs: list[dict[str, Any]], with_paper: bool) -> dict[str, Any]:
    done = [run for run in runs if "bleu" in run]

    def mean(key: str, unit: float = 1) -> str:
        values = [run[key] / unit for run in done if run[key] is not None]
        spread = f" ± {statistics.stdev(values):.2f}" if len(set(values)) > 1 else ""
        return f"{statistics.mean(values):.2f}{spread}" if values else MISSING

    changes = (f"{name.split('.')[-1]}={value}" for name, value in runs[0]["overrides"].items())
    row = {
        "variant": runs[0]["name"],
        "changes": " ".join(changes),
        "done": f"{len(done)}/{len(runs)}",
    }
    row |= {"perplexity": mean("perplexity"), "sacreBLEU": mean("bleu")}
    row["params (M)"] = mean("parameters", 1e6)
    if with_paper:
        paper = runs[0]["paper"] or {}
        row["split BLEU"] = mean("compound_split_bleu")
        row["paper PPL"] = f"{paper['perplexity']:.2f}" if paper else MISSING
        row["paper BLEU"] = paper.get("bleu", MISSING)
        row["paper params"] = paper.get("millions") or MISSING
    return row

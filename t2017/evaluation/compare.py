"""Several systems' scores on one test set, with intervals and tests against the first."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sacrebleu.metrics import CHRF
from tabulate import tabulate

import t2017
from t2017.config import DataConfig
from t2017.data.corpus import given_pairs
from t2017.data.formats import holds_pairs
from t2017.data.text import checked_blocks
from t2017.errors import UserError
from t2017.evaluation.scores import bleu_metric
from t2017.evaluation.significance import paired_test

METRICS = {"bleu": "sacreBLEU", "chrf": "chrF2"}


@dataclass(frozen=True)
class Comparison:
    rows: list[dict[str, Any]]  # As --json prints them.

    def __str__(self) -> str:
        def cells(row: dict[str, Any], key: str) -> list[str]:
            p = row[f"{key}_p"]
            return [f"{row[key]:.2f} ± {row[f'{key}_ci']:.2f}", "" if p is None else f"{p:.4f}"]

        table = [
            [row["name"], *(x for key in METRICS for x in cells(row, key))] for row in self.rows
        ]
        header = ["", *(x for name in METRICS.values() for x in (name, "p"))]
        notes = [f"{METRICS[key]}: {text}" for key, text in self.rows[0]["signatures"].items()]
        legend = "± is half the 95% interval, and p is of the difference from the first row."
        return "\n".join([tabulate(table, header, disable_numparse=True), "", legend, *notes])


def compare(
    systems: Sequence[tuple[str, Sequence[str]]],
    references: Sequence[Sequence[str]],
    language: str = "",
    test: str = "bootstrap",
    **bleu_options: Any,
) -> Comparison:
    """`systems` are names with translations, and `references` has a list of lines for each."""
    counts = {len(lines) for lines in (*references, *(lines for _, lines in systems))}
    if len(counts) > 1:  # sacreBLEU would score the shorter list's worth.
        raise UserError("Every system and every reference must have the same number of lines.")
    rows: list[dict[str, Any]] = [{"name": name} for name, _ in systems]
    signatures = {}
    for key, metric in {"bleu": bleu_metric(language, **bleu_options), "chrf": CHRF()}.items():
        results, signatures[key] = paired_test([x for _, x in systems], references, metric, test)
        for row, result in zip(rows, results, strict=True):
            figures = {
                "": result.score,
                "_mean": result.mean,
                "_ci": result.ci,
                "_p": result.p_value,
            }
            row |= {key + end: x if x is None else float(x) for end, x in figures.items()}
    return Comparison([row | {"signatures": signatures} for row in rows])


def compare_files(
    hypotheses: Sequence[str],
    references: Sequence[Path],
    source: Path | None = None,
    language: str = "",
    test: str = "bootstrap",
    bleu_options: Mapping[str, Any] | None = None,
    precision: str = "auto",
    columns: str | None = None,
    **options: Any,
) -> Comparison:
    """A hypothesis is a file of translations, or a MODEL to translate `source` with `options`."""
    names = dict.fromkeys(hypotheses)
    models = [name for name in names if not Path(name).exists() or Path(name).is_dir()]
    if models and not source:
        raise UserError(f"{models[0]} is not a file. If it is a model, give --source.")
    translator = functools.lru_cache(1)(lambda name: t2017.load(name, precision))

    def read(path: Path, side: int | None = None) -> list[str]:
        if side is None or not holds_pairs(path):
            lines = [line for block in checked_blocks(path) for line in block]
        elif models or columns:
            data = translator(models[0]).config.data if models else DataConfig()
            lines = [pair[side] for pair in given_pairs(path, None, data, columns)]
        else:
            raise UserError(f"{path} holds pairs. Name the source and the target with --columns.")
        if truths and len(lines) != len(truths[0]):
            raise UserError(
                f"{path} has {len(lines):,} lines, but {references[0]} has {len(truths[0]):,}."
            )
        return lines

    truths: list[list[str]] = []
    truths += (read(path, side=1) for path in references)
    outputs = {name: read(Path(name)) for name in names if name not in models}
    sources = read(source, side=0) if source and models else []
    for name in models:
        language = language or translator(name).settings(**options).data.target
        outputs[name] = translator(name).translate(sources, **options)
    systems = [(name, outputs[name]) for name in hypotheses]
    return compare(systems, truths, language, test, **(bleu_options or {}))

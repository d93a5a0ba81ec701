"""Translating a test set and scoring the result."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from t2017.data.corpus import Corpus, ParallelFiles, find_corpus
from t2017.data.text import line_writer
from t2017.decoding.translator import Translator
from t2017.errors import UserError
from t2017.evaluation.scores import Score, bleu, chrf, compound_split_bleu
from t2017.runs.loading import find_run, load_model


@dataclass(frozen=True)
class Evaluation:
    translations: list[str]
    scores: dict[str, Score]

    def to_json(self) -> dict[str, Any]:
        return {
            **{key: score.value for key, score in self.scores.items()},
            "signatures": {key: score.signature for key, score in self.scores.items()},
            "sentences": len(self.translations),
        }

    def __str__(self) -> str:
        return "\n".join(map(str, self.scores.values()))


def score_translations(
    translations: list[str], references: Sequence[str], language: str
) -> Evaluation:
    scores = {
        "bleu": bleu(translations, references, language),
        "chrf": chrf(translations, references),
        "compound_split_bleu": compound_split_bleu(translations, references, language),
    }
    return Evaluation(translations, scores)


def evaluate_model(
    model: str,
    test_set: str | ParallelFiles,
    output: Path | None = None,
    precision: str = "float32",
    **options: Any,
) -> tuple[Evaluation, str]:
    """Evaluate on files or on the run's split "valid" or "test", and keep the translations."""
    run, _ = find_run(model)
    config, facts = run.description()
    data = config.data
    if isinstance(test_set, ParallelFiles):
        corpus, name = Corpus((test_set,), data), test_set.source.name
    else:
        corpus, name = find_corpus(data, test_set, Path(facts.working_directory)), test_set
    if not (pairs := list(corpus)):
        raise UserError(f"{run.name} has no data.{test_set}. Give --source and --reference.")
    translator = Translator(load_model(model), precision)
    # Other text or other options get another name, so that nothing kept is replaced by them.
    tag = hashlib.sha256(repr((pairs, precision, options)).encode()).hexdigest()[:6]
    kept = output or run.translations / f"{name}.{translator.weights}.{tag}.{data.target}"
    sources, references = zip(*pairs, strict=True)
    with line_writer(kept, corpus.files) as write:
        write(translations := translator.translate(sources, **options))
    return score_translations(translations, references, data.target), os.fspath(kept)

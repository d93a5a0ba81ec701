"""Translating a test set and scoring the result."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from t2017.config import DataConfig
from t2017.data.corpus import Corpus, given_pairs
from t2017.data.splits import find_corpus, holds_out
from t2017.data.text import line_writer
from t2017.decoding.translator import Translator
from t2017.errors import UserError
from t2017.evaluation.scores import Score, bleu, chrf, compound_split_bleu
from t2017.files import cache_root
from t2017.runs.directory import Run
from t2017.runs.exports import EXPORTED
from t2017.runs.loading import find_run, load_model


class Files(NamedTuple):
    """A test set: a file for each side, or one of pairs."""

    source: Path
    reference: Path | None = None
    columns: str | None = None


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
    translations: list[str], references: Sequence[str], language: str, tokenize: str | None = None
) -> Evaluation:
    scores = {
        "bleu": bleu(translations, references, language, tokenize),
        "chrf": chrf(translations, references),
        "compound_split_bleu": compound_split_bleu(translations, references, language),
    }
    return Evaluation(translations, scores)


def evaluate_model(
    model: str,
    test_set: str | Files,
    output: Path | None = None,
    precision: str = "auto",
    ensemble: Sequence[str] = (),
    tokenize: str | None = None,
    **options: Any,
) -> tuple[Evaluation, str]:
    """Evaluate on files or on the run's split "valid" or "test", and keep the translations."""
    run, _ = find_run(model)
    translator = Translator([*map(load_model, [model, *ensemble])], precision)
    data = translator.settings(**options).data
    if isinstance(test_set, Files):
        source, reference, columns = test_set
        name, corpus = source.name, Corpus((given_pairs(source, reference, data, columns),), data)
    else:
        name, corpus = test_set, _split(run, test_set)
    if not (pairs := list(corpus)):
        raise UserError(f"{model} has no data.{name}. Give --source and --reference.")
    language = data.target
    # Other text or other options get another name, so that nothing kept is replaced by them.
    asked = repr((model, ensemble, pairs, precision, options))
    tag = hashlib.sha256(asked.encode()).hexdigest()[:6]
    folder = (
        run.translations
        if run and translator.weights != EXPORTED
        else cache_root() / "translations"
    )
    kept = (
        output or folder / f"{name}.{translator.weights}.{tag}.{quote(language or 'txt', safe='')}"
    )
    sources, references = zip(*pairs, strict=True)
    with line_writer(kept, corpus.files) as write:
        write(translations := translator.translate(sources, **options))
    return score_translations(translations, references, language, tokenize), os.fspath(kept)


def _split(run: Run | None, split: str) -> Corpus:
    if not run:
        return Corpus((), DataConfig())
    config, facts = run.description()
    corpus = find_corpus(config.data, split, Path(facts.working_directory))
    if split == "valid" and holds_out(config.data) and corpus.digest != facts.valid_digest:
        raise UserError(
            f"data.train has changed since {run.name} held its validation set out of it. Put the "
            "old text back, or give --source."
        )
    return corpus

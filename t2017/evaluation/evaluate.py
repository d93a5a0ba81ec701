"""Translating a test set and scoring the result."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from t2017.data.corpus import Corpus, Pair, ParallelFiles, find_corpus, split_names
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


def evaluate(translator: Translator, pairs: Sequence[Pair], **options: Any) -> Evaluation:
    """Score every pair against its raw reference. `options` are those of `translate`."""
    translations = translator.translate([source for source, _ in pairs], **options)
    references = [reference for _, reference in pairs]
    language = translator.config.data.target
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
) -> tuple[Evaluation, Path]:
    """Evaluate on files or on the run's split "valid" or "test", and keep the translations."""
    run, _ = find_run(model)
    data = run.description()[0].data
    if isinstance(test_set, ParallelFiles):
        corpus, name = Corpus((test_set,)), test_set.source.name
    elif split_names(data, test_set):
        corpus, name = find_corpus(data, test_set), test_set
    else:
        raise UserError(f"{run.name} has no data.{test_set}. Give --source and --reference.")
    pairs = list(corpus)
    translator = Translator(load_model(model), precision)
    # Other text or other options get another name, so that nothing kept is replaced by them.
    tag = hashlib.sha256(repr((pairs, precision, options)).encode()).hexdigest()[:6]
    output = output or Path(run.translations, f"{name}.{translator.weights}.{tag}.{data.target}")
    inputs = [path for part in corpus.parts for path in (part.source, part.target)]
    with line_writer(output, inputs) as write:
        evaluation = evaluate(translator, pairs, **options)
        write(evaluation.translations)
    return evaluation, output

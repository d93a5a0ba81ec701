"""Measuring pruned models on the validation set: BLEU, and the roles that are left."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from t2017.analysis.report import HeadReport, role_labels
from t2017.analysis.study import study_heads
from t2017.config import Config
from t2017.data.splits import find_corpus
from t2017.decoding import session
from t2017.decoding.translator import Translator
from t2017.errors import UserError
from t2017.evaluation.scores import Score, bleu
from t2017.files import AnyPath
from t2017.head_names import Head
from t2017.model.shapes import count_parameters
from t2017.progress import quiet, track
from t2017.pruning.ranking import at_random, by_importance
from t2017.trained import TrainedModel

SENTENCES = 1024  # At most, spread over the validation set: the curves translate them many times.
POINTS, RANDOM_ORDERS = 6, 3


class Bench:
    def __init__(self, original: TrainedModel, config: Config, parses: AnyPath | None) -> None:
        if not (pairs := list(find_corpus(config.data, "valid"))):
            raise UserError("Pruning is measured on validation text. Give --config.data.valid.")
        chosen = np.linspace(0, len(pairs) - 1, min(len(pairs), SENTENCES)).astype(int)
        self._sources, self._references = zip(*(pairs[i] for i in chosen), strict=True)
        self._config, self._parses = config, parses
        self._model, self._original = original, self._translator(original)
        self._report, self._intact = self._study(self._original), self._bleu(self._original)

    def order(self, candidates: Sequence[Head]) -> list[Head]:
        return by_importance(self._report, candidates)

    def describe(self, model: TrainedModel, candidates: Sequence[Head]) -> dict[str, Any]:
        """Roles are measured anew, since a head that stays may take on another's."""
        report, score = self._report, self._intact
        if model is not self._model:
            pruned = self._translator(model)
            report, score = self._study(pruned), self._bleu(pruned)
        heads = [
            {"name": str(head), "roles": row["roles"], "labels": role_labels(row)}
            for row in report.heads
            if (head := Head(row["kind"], row["layer"], row["head"])) in candidates
        ]
        parameters = count_parameters(model.params)
        return {"kept": len(heads), "parameters": parameters, "bleu": score.value, "heads": heads}

    def curves(self, order: list[Head]) -> dict[str, Any]:
        """BLEU with no training, as heads are masked by importance and at random."""
        kept = sorted({round(len(order) * i / POINTS) for i in range(1, POINTS + 1)} - {0})
        orders = [order, *(at_random(order, seed) for seed in range(RANDOM_ORDERS))]
        masks = [heads[size:] for heads in orders for size in kept]
        scores = [
            (self._bleu(self._original, mask) if mask else self._intact).value
            for mask in track(masks, len(masks), "Drawing the curves")
        ]
        importance, *random = np.reshape(scores, (len(orders), -1)).tolist()
        measured = f"{len(self._sources):,} validation sentences, beam {self._config.decode.beam}"
        return {
            "curves": {"kept": kept, "importance": importance, "random": random},
            "measured": f"{measured}, {self._intact.signature}",
        }

    def _translator(self, model: TrainedModel) -> Translator:
        config = dataclasses.replace(
            model.config, data=self._config.data, decode=self._config.decode
        )
        return Translator(dataclasses.replace(model, config=config))

    def _study(self, model: Translator) -> HeadReport:
        return study_heads(model, self._sources, self._references, self._parses)

    def _bleu(self, model: Translator, masked: Sequence[Head] = ()) -> Score:
        with quiet(session.log):  # A model that has lost too much runs to the length limit.
            translations = model.translate(self._sources, mask_heads=masked)
        return bleu(translations, self._references, self._config.data.target)

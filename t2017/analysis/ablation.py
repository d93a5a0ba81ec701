"""What is lost when one head alone is masked."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from t2017.decoding import session
from t2017.decoding.translator import Translator
from t2017.evaluation.scores import bleu_metric
from t2017.evaluation.significance import paired_bootstrap_of_sum, paired_test
from t2017.head_names import select_heads
from t2017.progress import quiet, track


def ablate(
    translator: Translator, sources: Iterable[str], targets: Iterable[str] | None, **options: Any
) -> tuple[list[dict[str, float]], str]:
    """For each head, the change in loss a token and in BLEU, with p-values. Also what BLEU is."""
    sources, heads = list(sources), translator.config.model.all_heads()
    language = translator.settings(**options).data.target
    intact = translator.translate(sources, **options)
    references = intact if targets is None else list(targets)
    tokens = sum(map(len, translator.vocabulary.encode(references, target=True)))
    scores = np.array(translator.score(sources, references, **options))
    already, changes = select_heads(options.get("mask_heads", ""), heads), []
    for head in track(heads, len(heads), "Masking each head"):
        masked = {**options, "mask_heads": [*already, head]}
        with quiet(session.log):
            translations = translator.translate(sources, **masked)
        losses = scores - translator.score(sources, references, **masked)
        [before, after], signature = paired_test(
            [intact, translations], [references], bleu_metric(language)
        )
        changes.append(
            {
                "loss_change": float(losses.sum() / tokens),
                "loss_p": paired_bootstrap_of_sum(losses),
                "bleu_change": float(after.score - before.score),
                "bleu_p": float(after.p_value or 1) if translations != intact else 1.0,
            }
        )
    against = " against the intact model's own translations" * (targets is None)
    return changes, f"sacreBLEU{against} ({signature})"

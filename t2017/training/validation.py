"""How good some weights are: loss and greedy BLEU over the whole validation set."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from t2017.data.batches import take
from t2017.decoding import session
from t2017.decoding.translator import Translator
from t2017.evaluation.scores import bleu
from t2017.model.shapes import count_parameters
from t2017.model.transformer import Params
from t2017.parallel import hosts
from t2017.parallel.layout import agreed_layout, distribute
from t2017.progress import quiet
from t2017.trained import TrainedModel
from t2017.training.data import TrainingData
from t2017.training.step import Steps

SAMPLES = 3


@dataclass(frozen=True)
class Validation:
    scores: dict[str, float]
    signature: str
    samples: list[tuple[str, str, str]]  # Source, reference and translation.

    def __str__(self) -> str:
        return (
            f"loss {self.scores['loss']:.3f}, perplexity {self.scores['perplexity']:.2f}, "
            f"greedy sacreBLEU {self.scores['bleu']:.2f} ({self.signature})"
        )


def merit(scores: dict[str, float]) -> tuple[float, float]:
    """What "validates better" means: higher BLEU or, at equal BLEU, lower loss."""
    return scores["bleu"], -scores["loss"]


def validate(params: Params, steps: Steps, data: TrainingData) -> Validation:
    """Score weights that are in host memory."""
    loss, nll = _losses(hosts.to_devices(params, steps.shardings.params), steps, data)
    trained = TrainedModel(steps.config, data.vocabulary, params, data.facts.longest_source, "")
    sources, references = zip(*data.valid_pairs, strict=True)
    with quiet(session.log):  # Early in a run, most lines reach the length limit.
        greedy = functools.partial(
            Translator(trained.settled(), steps.model.precision).translate, beam=1
        )
        translations = hosts.share(greedy, sources)
    score = bleu(translations, references, steps.config.data.target)
    lines = list(zip(sources, references, translations, strict=True))
    return Validation(
        {"loss": loss, "nll": nll, "perplexity": math.exp(min(nll, 700)), "bleu": score.value},
        score.signature,
        lines[:: math.ceil(len(lines) / SAMPLES)],
    )


def _losses(params: Params, steps: Steps, data: TrainingData) -> tuple[float, float]:
    rows, _, length = data.valid_rows.shape
    sizes = data.vocabulary.size, count_parameters(params), rows, length
    read = functools.partial(take, data.valid_rows, end_id=data.vocabulary.end_id)
    batch = distribute(read, agreed_layout(steps.config, *sizes, steps.mesh), steps.mesh)
    loss, nll, tokens = map(np.asarray, steps.measure.stored(params, batch)(params, batch))
    return float(loss / tokens), float(nll / tokens)

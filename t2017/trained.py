"""A model with all that using it needs, whether it came from a run, an export or Hugging Face."""

from dataclasses import dataclass

from t2017.config import Config
from t2017.data.vocabulary import Vocabulary
from t2017.model.transformer import Params, Transformer


@dataclass(frozen=True)
class TrainedModel:
    config: Config
    vocabulary: Vocabulary
    params: Params
    longest_source: int  # In tokens. Longer text is split for translation.
    weights: str  # Which ones: "average", "best", a step, "exported" or "imported".


def build_transformer(config: Config, vocabulary: Vocabulary, precision: str) -> Transformer:
    return Transformer(config.model, vocabulary.size, vocabulary.start_id, precision)

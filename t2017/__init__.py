"""The 2017 encoder-decoder Transformer as a research tool.

translator = t2017.load("runs/en-de")
translator.translate(["A dog runs."], beam=4)
"""

import os
from typing import TYPE_CHECKING

from t2017.errors import UserError

if TYPE_CHECKING:
    from t2017.decoding.translator import Translator

__all__ = ["UserError", "load"]


def load(model: str | os.PathLike[str], precision: str = "float32") -> "Translator":
    """Load a run, an export, or a Hugging Face folder or hub name. `RUN@best` picks weights."""
    # Imported late, so that `t2017 --help` does not wait for JAX.
    from t2017.decoding.translator import Translator
    from t2017.runs.loading import load_model

    return Translator(load_model(os.fspath(model)), precision)

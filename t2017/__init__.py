"""The 2017 encoder-decoder Transformer as a research tool.

translator = t2017.load("runs/en-de")
translator.translate(["A dog runs."], beam=4)
"""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from t2017.errors import UserError

if TYPE_CHECKING:
    from t2017.decoding.translator import Translator

__all__ = ["UserError", "load"]

Model = str | os.PathLike[str]


def load(model: Model | Sequence[Model], precision: str = "auto") -> "Translator":
    """Load a run, an export, or a Hugging Face folder or hub name; or a list, as an ensemble.

    `RUN@best` picks weights. The precisions are "auto", "float32", "bfloat16" and "int8".
    """
    # Imported late, so that `t2017 --help` does not wait for JAX.
    from t2017.decoding.translator import Translator
    from t2017.runs.loading import load_model

    models = [model] if isinstance(model, str | os.PathLike) else model
    return Translator([load_model(os.fspath(name)) for name in models], precision)

"""Writing an export, and checking it before it gets its name."""

import logging
import shutil
from pathlib import Path

import numpy as np

from t2017.errors import UserError
from t2017.export import ctranslate2
from t2017.export.card import model_card
from t2017.export.checks import SENTENCES, log_probabilities, require_close
from t2017.export.marian import write_marian
from t2017.files import partial_name
from t2017.runs.exports import write_export
from t2017.runs.loading import load_model
from t2017.trained import TrainedModel

log = logging.getLogger(__name__)

TOLERANCE, INT8_TOLERANCE = 1e-3, 0.5  # Mean difference in log-probability, in nats.


def export(model: str, format_name: str, output: Path, int8: bool = False) -> None:
    """Write `model` to the new folder `output`, as "t2017", "marian" or "ctranslate2"."""
    if int8 and format_name != "ctranslate2":
        raise UserError("--int8 is for --format ctranslate2.")
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise UserError(f"{output} exists and is not an empty folder. Give another --output.")
    trained = load_model(model)
    folder = partial_name(output.resolve())
    folder.mkdir(parents=True)
    try:
        if format_name == "ctranslate2":
            ctranslate2.write_ctranslate2(trained, folder, int8)
        else:
            {"t2017": write_export, "marian": write_marian}[format_name](trained, folder)
        (folder / "README.md").write_text(model_card(trained, format_name), "utf-8")
        difference = _check(trained, folder, format_name, INT8_TOLERANCE if int8 else TOLERANCE)
        folder.replace(output.resolve())
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    log.info(
        "Wrote %s. On %d sentences its log-probabilities are off by %.1g on average.",
        output,
        len(SENTENCES),
        difference,
    )


def _check(trained: TrainedModel, folder: Path, format_name: str, tolerance: float) -> float:
    """Open the export as its users will, and score the same text with both."""

    def pairs_of(model: TrainedModel) -> list[tuple[list[int], list[int]]]:
        sides = (model.vocabulary.encode(SENTENCES, target) for target in (False, True))
        most = model.config.model.longest_sentence - 1
        cut = ([[*ids[:-1][:most], ids[-1]] for ids in side] for side in sides)
        return list(zip(next(cut), next(cut), strict=True))

    pairs = pairs_of(trained)
    expected = log_probabilities(trained, pairs)
    if format_name != "ctranslate2":
        reopened = load_model(str(folder))
        return require_close(log_probabilities(reopened, pairs_of(reopened)), expected, tolerance)
    pieces = trained.vocabulary.pieces
    scores = ctranslate2.score(folder, [(pieces(x[:-1]), pieces(y[:-1])) for x, y in pairs])
    targets = np.concatenate([target for _, target in pairs])
    return require_close(scores, expected[np.arange(len(targets)), targets], tolerance)

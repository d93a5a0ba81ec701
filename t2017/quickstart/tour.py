"""Write the synthetic corpus, train on it, score unseen sentences, and study the heads."""

import logging
import shlex
import shutil
import sys
from pathlib import Path

import t2017
from t2017.analysis import study_heads
from t2017.errors import UserError
from t2017.evaluation.evaluate import evaluate_model
from t2017.files import replacing
from t2017.presets import load_config
from t2017.quickstart.grammar import Phrase, sentences
from t2017.runs.directory import Run
from t2017.runs.resuming import check_config
from t2017.training.loop import train

log = logging.getLogger(__name__)

SIZES = {"train": 20_000, "valid": 200, "test": 500}
SHOWN = 4


def write_corpus(folder: Path, sizes: dict[str, int]) -> dict[str, list[Phrase]]:
    """Each split as .en and .de, with its English parses (.conllu) and alignments (.align)."""
    remaining = iter(sentences(sum(sizes.values())))
    splits = {split: [next(remaining) for _ in range(size)] for split, size in sizes.items()}
    for split, phrases in splits.items():
        files = {
            "en": [phrase.text("english") for phrase in phrases],
            "de": [phrase.text("german") for phrase in phrases],
            "conllu": [phrase.conllu() for phrase in phrases],
            "align": [phrase.alignment() for phrase in phrases],
        }
        for suffix, lines in files.items():
            path, content = folder / f"{split}.{suffix}", "\n".join([*lines, ""]).encode()
            if path.exists() and path.read_bytes() != content:
                raise UserError(f"{path} exists and holds other text. Give another --workdir.")
            with replacing(path) as file:
                file.write(content)
    return splits


def quickstart(workdir: Path) -> str:
    """Run the tour in `workdir`, and return what there is to show."""
    corpus = workdir / "synthetic"
    paths = {f"data.{split}": str(corpus / split) for split in SIZES}
    config = load_config("quickstart", {**paths, "data.cache_dir": str(corpus / "cache")})
    check_config(Run(workdir), config)
    log.info("Writing a synthetic English-German corpus to %s.", corpus)
    test = write_corpus(corpus, SIZES)["test"]
    train(config, workdir)
    evaluation, _ = evaluate_model(str(workdir), "test")

    translator, folder = t2017.load(workdir), workdir / "heads"
    report = study_heads(
        translator,
        [phrase.text("english") for phrase in test],
        [phrase.text("german") for phrase in test],
        parses=corpus / "test.conllu",
    )
    report.save(folder)

    pairs = zip(test[:SHOWN], evaluation.translations, strict=False)
    examples = "\n".join(f"  {phrase.text('english')}\n  -> {german}" for phrase, german in pairs)
    program, run = _program(), shlex.quote(str(workdir))
    return f"""
Sentences that the model has not seen:
{examples}

Scores on {len(test)} of them. The corpus is synthetic, so real text will score far lower.
{evaluation}

What its attention heads do. {report}
Open {folder / "report.html"} for the picture, and each head's sentences.

Next, translate with this model. It knows only the words in {corpus}:
  echo 'The cat hopes that a small dog helps the child.' | {program} translate {run}
Then train on real text (a download of 1.3 MB, and about three minutes):
  {program} train --config tiny --workdir runs/multi30k --config.data.train=multi30k
  {program} evaluate runs/multi30k --split test"""


def _program() -> str:
    """How to call t2017 from the user's shell: `make quickstart` leaves it off the PATH."""
    script = Path(sys.executable).with_name("t2017")
    if shutil.which("t2017") == str(script):
        return "t2017"
    return shlex.join([str(script)] if script.exists() else [sys.executable, "-m", "t2017"])

"""The translation peer: a run's own weights in Transformers, decoded by `generate`."""

import tempfile
from pathlib import Path

import torch
import transformers

from t2017.export.marian import write_marian
from t2017.trained import TrainedModel


def to_transformers(trained: TrainedModel) -> transformers.PreTrainedModel:
    with tempfile.TemporaryDirectory() as folder:
        write_marian(trained, Path(folder))
        model = transformers.MarianMTModel.from_pretrained(folder)
    # No banned tokens, which would cost `generate` time.
    model.generation_config = transformers.GenerationConfig.from_model_config(model.config)
    return model.to("cuda" if torch.cuda.is_available() else "cpu")


def translate(
    model: transformers.PreTrainedModel,
    trained: TrainedModel,
    lines: list[str],
    beam: int,
    batch_size: int,
) -> list[str]:
    """Text to text, in batches sorted by length, stopping as early as `generate` can."""
    sources = trained.vocabulary.encode(lines)
    order = sorted(range(len(lines)), key=lambda i: len(sources[i]))
    options = {"early_stopping": True, "length_penalty": trained.config.decode.alpha}
    translations = {}
    for start in range(0, len(order), batch_size):
        indices = order[start : start + batch_size]
        rows = [torch.tensor(sources[i]) for i in indices]
        ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True).to(model.device)
        with torch.inference_mode():
            outputs = model.generate(
                ids,
                attention_mask=ids != 0,
                num_beams=beam,
                max_new_tokens=ids.shape[1] + trained.config.decode.extra_length,
                **(options if beam > 1 else {}),
            )
        translations.update(
            zip(indices, map(trained.vocabulary.decode, outputs.tolist()), strict=True)
        )
    return [translations[i] for i in range(len(lines))]

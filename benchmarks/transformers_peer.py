"""The commonest translation peer: the same weights in Transformers, decoded by `generate`."""

from collections.abc import Callable, Iterator
from pathlib import Path

from t2017.trained import TrainedModel

PACKAGES = ("torch", "transformers")


def settings(count: int) -> Iterator[dict[str, int]]:
    import torch

    batches = [128, 256, 512] if torch.cuda.is_available() else [16, 64]
    return ({"batch": batch} for batch in ([1] if count == 1 else batches))


def load(
    folder: Path | str, trained: TrainedModel, precision: str, beam: int, batch: int
) -> Callable[[list[str]], list[str]]:
    """Text to text, in batches sorted by length, stopping as early as `generate` can."""
    import torch
    import transformers

    transformers.logging.disable_progress_bar()
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(
        folder, dtype=getattr(torch, precision)
    )
    # No banned tokens, which would cost `generate` time.
    model.generation_config = transformers.GenerationConfig.from_model_config(model.config)
    model.to("cuda" if torch.cuda.is_available() else "cpu")
    vocabulary, decode = trained.vocabulary, trained.config.decode
    options = {"early_stopping": True, "length_penalty": decode.alpha} if beam > 1 else {}

    def translate(lines: list[str]) -> list[str]:
        sources, translations = vocabulary.encode(lines), {}
        order = sorted(range(len(lines)), key=lambda i: len(sources[i]))
        for start in range(0, len(order), batch):
            indices = order[start : start + batch]
            rows = [torch.tensor(sources[i]) for i in indices]
            ids = torch.nn.utils.rnn.pad_sequence(rows, True, vocabulary.padding_id).to(
                model.device
            )
            with torch.inference_mode():
                outputs = model.generate(
                    ids,
                    attention_mask=ids != vocabulary.padding_id,
                    num_beams=beam,
                    max_new_tokens=ids.shape[1] + decode.extra_length,
                    **options,
                )
            translations.update(zip(indices, map(vocabulary.decode, outputs.tolist()), strict=True))
        return [translations[i] for i in range(len(lines))]

    return translate

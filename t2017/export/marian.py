"""A folder that Transformers loads as `MarianMTModel` and `MarianTokenizer`."""

import json
from pathlib import Path

import jax
import numpy as np
import safetensors.numpy
from flax.traverse_util import flatten_dict

from t2017.config import MAX_LENGTH
from t2017.errors import UserError
from t2017.export.checks import require
from t2017.interop.marian import NORM_EPS, marian_channels, tensor_name
from t2017.interop.naming import ACTIVATION_NAMES, reorder_channels
from t2017.trained import TrainedModel


def write_marian(trained: TrainedModel, folder: Path) -> None:
    c, vocabulary = trained.config.model, trained.vocabulary
    head = [c.d_model // c.heads if c.d_model % c.heads == 0 else "d_model / heads"]
    fixed = {"positions": "sinusoidal", "pre_norm": False, "norm": "layer", "norm_eps": NORM_EPS}
    fixed |= {"gated": False, "tied_output": True, "kv_heads": c.heads}
    require(
        c, "Marian", {"d_k": head, "d_v": head, **{name: [value] for name, value in fixed.items()}}
    )
    if vocabulary.padding_id < 0:
        raise UserError("The Marian format needs a padding token, which data.vocab lacks.")

    params = reorder_channels(jax.device_get(trained.params), marian_channels(c.d_model))
    tensors: dict[str, np.ndarray] = {"final_logits_bias": np.zeros(vocabulary.size, np.float32)}
    for path, x in flatten_dict(params).items():
        tensors[tensor_name(path)] = x.T if path[-1] == "kernel" else x
        if path[-1] == "kernel" and not c.biases:
            tensors[tensor_name((*path[:-1], "bias"))] = np.zeros(x.shape[1], np.float32)
    tensors["final_logits_bias"] = tensors["final_logits_bias"][None]
    contiguous = {name: np.ascontiguousarray(x) for name, x in tensors.items()}
    (folder / "model.safetensors").write_bytes(safetensors.numpy.save(contiguous, {"format": "pt"}))
    for name, model in vocabulary.sentencepiece_models.items():
        (folder / name).write_bytes(model)
    for name, settings in _settings(trained).items():
        (folder / f"{name}.json").write_text(json.dumps(settings, indent=2))


def _settings(trained: TrainedModel) -> dict[str, dict]:
    data, c, decode = trained.config.data, trained.config.model, trained.config.decode
    vocabulary = trained.vocabulary
    pieces = vocabulary.pieces(range(vocabulary.size))
    special = {"pad": vocabulary.padding_id, "eos": vocabulary.end_id}
    ids = {f"{name}_token_id": i for name, i in special.items()}
    ids["decoder_start_token_id"] = vocabulary.start_id
    sizes = {"attention_heads": c.heads, "ffn_dim": c.d_ff}
    longest_output = data.max_length + decode.extra_length
    search = {"length_penalty": decode.alpha} if decode.beam > 1 else {}
    return {
        "vocab": {piece: i for i, piece in enumerate(pieces) if piece},
        "config": {
            "model_type": "marian",
            "architectures": ["MarianMTModel"],
            "vocab_size": vocabulary.size,
            "d_model": c.d_model,
            "encoder_layers": c.encoder_layers,
            "decoder_layers": c.decoder_layers,
            **{
                f"{stack}_{name}": sizes[name] for stack in ("encoder", "decoder") for name in sizes
            },
            "activation_function": next(
                k for k, v in ACTIVATION_NAMES.items() if v == c.activation
            ),
            "scale_embedding": True,
            "dropout": c.dropout,
            "max_position_embeddings": max(MAX_LENGTH, longest_output + 1),
            "t2017": {  # What the format has no place for. Transformers ignores it.
                "longest_source": trained.longest_source,
                "data": {name: getattr(data, name) for name in ("task", "prefix", "max_length")},
                "decode": vars(decode),
            },
            "forced_eos_token_id": None,
            **ids,
        },
        "generation_config": {
            "num_beams": decode.beam,
            "max_length": longest_output + 1,
            "suppress_tokens": list(vocabulary.unwritable_ids),
            "begin_suppress_tokens": [vocabulary.end_id],
            **search,
            **ids,
        },
        "tokenizer_config": {
            "tokenizer_class": "MarianTokenizer",
            "source_lang": data.source,
            "target_lang": data.target,
            "model_max_length": MAX_LENGTH,
            "clean_up_tokenization_spaces": False,
            "unk_token": pieces[vocabulary.unknown_id],
            **{f"{name}_token": pieces[i] for name, i in special.items()},
        },
    }

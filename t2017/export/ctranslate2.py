"""A CTranslate2 model, with the SentencePiece files that cut its text."""

from pathlib import Path
from typing import Any

import jax
import numpy as np

from t2017.config import MAX_LENGTH, ModelConfig
from t2017.errors import needs_extra
from t2017.export.checks import require
from t2017.model.positions import sinusoids
from t2017.model.transformer import Params
from t2017.trained import TrainedModel

ACTIVATIONS = {"relu": "RELU", "gelu": "GELU", "gelu_tanh": "GELUTanh", "silu": "SWISH"}


def write_ctranslate2(trained: TrainedModel, folder: Path, int8: bool) -> None:
    c, vocabulary = trained.config.model, trained.vocabulary
    require(c, "CTranslate2", {"d_v": [c.d_k]})
    with needs_extra("ctranslate2", "--format ctranslate2"):
        from ctranslate2 import specs

    options = {
        "pre_norm": c.pre_norm,
        "activation": specs.Activation[ACTIVATIONS[c.activation]],
        "relative_attention_bias": c.positions == "relative",
        "ffn_glu": c.gated,
        "rms_norm": c.norm == "rms",
    }
    if c.kv_heads < c.heads or c.positions == "rotary":
        options |= {"num_heads_kv": c.kv_heads, "head_dim": c.d_k}
    if c.positions == "rotary":
        options |= {"rotary_dim": 0, "rotary_interleave": False}
    spec = specs.TransformerSpec(
        specs.TransformerEncoderSpec(c.encoder_layers, c.heads, **options),
        specs.TransformerDecoderSpec(c.decoder_layers, c.heads, **options),
    )
    params = jax.tree.map(np.array, trained.params)  # A copy: quantising writes over its input.
    spec.encoder.embeddings[0].weight = spec.decoder.embeddings.weight = params["embedding"]
    spec.decoder.projection.weight = params.get("output", params["embedding"])
    if c.output_bias:
        spec.decoder.projection.bias = params["output_bias"]
    for name in ("encoder", "decoder"):
        _fill_stack(getattr(spec, name), name, params, c)

    pieces = vocabulary.pieces(range(vocabulary.size))
    spec.register_source_vocabulary(pieces)
    spec.register_target_vocabulary(pieces)
    spec.config.unk_token, spec.config.eos_token = (
        pieces[vocabulary.unknown_id],
        pieces[vocabulary.end_id],
    )
    spec.config.bos_token = spec.config.decoder_start_token = pieces[vocabulary.start_id]
    spec.config.add_source_eos, spec.config.layer_norm_epsilon = True, c.norm_eps
    spec.validate()
    spec.optimize("int8" if int8 else None)
    spec.save(str(folder))
    for name, model in vocabulary.sentencepiece_models.items():
        (folder / name).write_bytes(model)


def _fill_stack(stack: Any, name: str, params: Params, c: ModelConfig) -> None:
    if hasattr(stack, "position_encodings"):  # Its built-in table is not the paper's.
        table = np.array(sinusoids(jax.numpy.arange(2 * MAX_LENGTH)[None], c.d_model)[0])
        stack.position_encodings.encodings = params.get(
            "positions", table * (c.positions != "rotary")
        )
    if c.pre_norm:
        _fill_norm(stack.layer_norm, params[f"{name}_norm"])
    for index, spec in enumerate(stack.layer):
        layer = params[f"{name}_{index}"]
        attentions = [(spec.self_attention, "self", ["query key value", "output"])]
        if name == "decoder":
            attentions.append((spec.attention, "cross", ["query", "key value", "output"]))
        for attention, kind, groups in attentions:
            attention.queries_scale = c.d_k**-0.5
            _fill_norm(attention.layer_norm, layer[f"around_{kind}"]["norm"])
            for linear, group in zip(attention.linear, groups, strict=True):
                _fill_linear(linear, *(layer[f"{kind}_attention"][part] for part in group.split()))
        if c.positions == "relative":
            spec.self_attention.relative_attention_bias = params[f"{name}_bias"]["table"]
            spec.self_attention.relative_attention_max_distance = np.int32(c.relative_distance)
        _fill_norm(spec.ffn.layer_norm, layer["around_feed_forward"]["norm"])
        linears = {"expand": "linear_0", "gate": "linear_0_noact", "contract": "linear_1"}
        for part, weights in layer["feed_forward"].items():
            _fill_linear(getattr(spec.ffn, linears[part]), weights)


def _fill_norm(spec: Any, norm: Params) -> None:
    spec.gamma = norm["scale"]
    if "bias" in norm:
        spec.beta = norm["bias"]


def _fill_linear(spec: Any, *parts: Params) -> None:
    spec.weight = np.ascontiguousarray(np.concatenate([part["kernel"].T for part in parts]))
    if "bias" in parts[0]:
        spec.bias = np.concatenate([part["bias"] for part in parts])


def score(folder: Path, pairs: list[tuple[list[str], list[str]]]) -> np.ndarray:
    """CTranslate2's log-probability of each target piece and end token, one pair after another."""
    import ctranslate2

    results = ctranslate2.Translator(str(folder)).score_batch(*map(list, zip(*pairs, strict=True)))
    return np.concatenate([result.log_probs for result in results])

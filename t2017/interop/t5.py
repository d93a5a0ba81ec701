"""T5 and Flan-T5 (Raffel et al. 2020).

T5 scales neither its embeddings nor its attention scores, and may scale its output. Those
constants go into the weights here, so that the model needs no fields for them.
"""

import base64
from collections.abc import Iterable

import numpy as np

from t2017.config import Config, DataConfig, ModelConfig
from t2017.data.imported_vocabulary import ImportedVocabulary
from t2017.data.vocabulary import load_processor, model_message
from t2017.errors import UserError
from t2017.interop.hub import Repository
from t2017.interop.naming import Path, activation_named, reorder_channels, to_params
from t2017.trained import TrainedModel

TRAINED_LENGTH = 512
PROJECTIONS = {"query": "q", "key": "k", "value": "v", "output": "o", "contract": "wo"}


def tensor_name(path: Path, gated: bool) -> str:
    if len(path) == 1:
        return {"embedding": "shared.weight", "output": "lm_head.weight"}[path[0]]
    stack, part = path[0].split("_")
    if part == "norm":
        return f"{stack}.final_layer_norm.weight"
    if part == "bias":
        return f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
    index, module = 1 + (stack == "decoder"), "DenseReluDense"
    if "self" in path[1]:
        index, module = 0, "SelfAttention"
    if "cross" in path[1]:
        index, module = 1, "EncDecAttention"
    names = PROJECTIONS | {"expand": "wi_0" if gated else "wi", "gate": "wi_1"}
    name = "layer_norm" if path[2] == "norm" else f"{module}.{names[path[2]]}"
    return f"{stack}.block.{part}.layer.{index}.{name}.weight"


def import_t5(repository: Repository) -> TrainedModel:
    c = repository.settings("config.json")
    vocabulary, tensors = _vocabulary(repository, c), repository.tensors()
    root_of_width = np.float32(c["d_model"] ** 0.5)
    output = tensors.get("lm_head.weight", tensors["shared.weight"])
    scales_output = c.get("scale_decoder_outputs", c.get("tie_word_embeddings", True))
    tensors["lm_head.weight"] = output / root_of_width if scales_output else output
    tensors["shared.weight"] = tensors["shared.weight"] / root_of_width
    for name in tensors:
        if name.endswith("Attention.q.weight"):
            tensors[name] *= np.float32(c["d_kv"] ** 0.5)

    feed_forward = c.get("feed_forward_proj", "relu")
    activation = "gelu_new" if feed_forward == "gated-gelu" else feed_forward.removeprefix("gated-")
    model = ModelConfig(
        *(c["d_model"], c["d_ff"], c["num_heads"], c["d_kv"], c["d_kv"]),
        encoder_layers=c["num_layers"],
        decoder_layers=c.get("num_decoder_layers") or c["num_layers"],
        positions="relative",
        relative_buckets=c.get("relative_attention_num_buckets", 32),
        relative_distance=c.get("relative_attention_max_distance", 128),
        pre_norm=True,
        norm="rms",
        norm_eps=c.get("layer_norm_epsilon", 1e-6),
        activation=activation_named(activation),
        gated=feed_forward.startswith("gated-"),
        biases=False,
        tied_output=np.array_equal(tensors["lm_head.weight"], tensors["shared.weight"]),
    )
    # It has no languages of its own: a prefix may name them.
    data = DataConfig("", "", task="prompt", vocab_size=vocabulary.size, max_length=TRAINED_LENGTH)
    config = Config(data=data, model=model)
    params = to_params(tensors, lambda path: tensor_name(path, model.gated), config, vocabulary)
    # A few channels add tens to every logit. Summed last, they cost the rest less rounding.
    size = abs(tensors["lm_head.weight"].mean(axis=0) * params["decoder_norm"]["scale"])
    params = reorder_channels(params, np.argsort(size, kind="stable"))
    return TrainedModel(config, vocabulary, params, TRAINED_LENGTH, "imported")


def _vocabulary(repository: Repository, c: dict) -> ImportedVocabulary:
    _refuse_added(repository.settings("added_tokens.json", required=False))
    has_model = repository.find("spiece.model") or not repository.find("tokenizer.json")
    model = repository.read("spiece.model") if has_model else _from_tokenizer_json(repository)
    processor = load_processor(model, "spiece.model")
    pieces = processor.id_to_piece(list(range(processor.vocab_size())))
    spare = range(len(pieces), c["vocab_size"])  # Pre-training's sentinels, and unused rows.
    padding = c.get("pad_token_id", 0)
    return ImportedVocabulary.of(
        *(model, model),
        pieces=[*pieces, *(f"<spare_{i}>" for i in spare)],
        start=c.get("decoder_start_token_id", padding),
        end=c.get("eos_token_id", 1),
        padding=padding,
        unwritable=[padding],
        silent=list(spare),
    )


def _refuse_added(tokens: Iterable[str]) -> None:
    if added := [token for token in tokens if not token.startswith("<extra_id_")]:
        raise UserError(f"Its tokenizer adds tokens, such as {added[0]}, which is not supported.")


def _from_tokenizer_json(repository: Repository) -> bytes:
    """Transformers 5 saves only its own form of the SentencePiece model. This turns that back."""
    tokenizer, model = repository.settings("tokenizer.json"), model_message()
    kinds = model.SentencePiece
    special = {"<pad>": kinds.CONTROL, "</s>": kinds.CONTROL, "<unk>": kinds.UNKNOWN}
    for piece, score in tokenizer["model"]["vocab"]:
        if not piece.startswith("<extra_id_"):
            model.pieces.add(piece=piece, score=score, type=special.get(piece, kinds.NORMAL))
    _refuse_added(x["content"] for x in tokenizer["added_tokens"] if x["content"] not in special)
    normalizer = tokenizer["normalizer"] or {}
    for step in normalizer.get("normalizers", [normalizer]):
        if table := step.get("precompiled_charsmap"):
            model.normalizer_spec.precompiled_charsmap = base64.b64decode(table)
    return model.SerializeToString()

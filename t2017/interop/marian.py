"""Marian, the format of the OPUS-MT models. It is the paper's architecture."""

import numpy as np

from t2017.config import MAX_LENGTH, Config, ModelConfig
from t2017.data.imported_vocabulary import ImportedVocabulary
from t2017.errors import UserError
from t2017.interop.hub import Repository
from t2017.interop.naming import Path, activation_named, reorder_channels, to_params
from t2017.trained import TrainedModel

NORM_EPS = 1e-5  # The format has no field for it.
NAMES = {
    "self_attention": "self_attn",
    "cross_attention": "encoder_attn",
    "around_self": "self_attn_layer_norm",
    "around_cross": "encoder_attn_layer_norm",
    "around_feed_forward": "final_layer_norm",
    "query": "q_proj",
    "key": "k_proj",
    "value": "v_proj",
    "output": "out_proj",
    "expand": "fc1",
    "contract": "fc2",
    "embedding": "shared.weight",
    "kernel": "weight",
    "scale": "weight",
    "feed_forward": "",
    "norm": "",
}


def tensor_name(path: Path) -> str:
    if path in [("output_bias",), ("output",)]:
        return "final_logits_bias" if path == ("output_bias",) else "lm_head.weight"
    parts = (NAMES.get(part, part.replace("_", ".layers.")) for part in path)
    return ".".join(["model", *filter(None, parts)])


def marian_channels(d_model: int) -> np.ndarray:
    """The paper interleaves sines and cosines. Marian has all the sines first."""
    return np.concatenate([np.arange(0, d_model, 2), np.arange(1, d_model, 2)])


def import_marian(repository: Repository) -> TrainedModel:
    c = repository.settings("config.json")
    for name in ("attention_heads", "ffn_dim"):
        if c[f"encoder_{name}"] != c[f"decoder_{name}"]:
            raise UserError(
                f"Its encoder_{name} and decoder_{name} differ, which is not supported."
            )
    for name in ("share_encoder_decoder_embeddings", "tie_word_embeddings"):
        if not c.get(name, True):
            raise UserError(f"Its {name} is false, which is not supported.")
    vocabulary, tensors = _vocabulary(repository, c), repository.tensors()
    scaled, d_model = c.get("scale_embedding", False), c["d_model"]
    aliases = ("model.shared.weight", "model.encoder.embed_tokens.weight", "lm_head.weight")
    embedding = tensors[next((name for name in aliases if name in tensors), aliases[0])]
    tensors["lm_head.weight"] = embedding
    tensors["model.shared.weight"] = embedding if scaled else embedding / np.float32(d_model**0.5)
    bias = tensors["final_logits_bias"] = tensors.get("final_logits_bias", np.zeros(1)).ravel()

    model = ModelConfig(
        *(d_model, c["encoder_ffn_dim"], c["encoder_attention_heads"]),
        encoder_layers=c["encoder_layers"],
        decoder_layers=c["decoder_layers"],
        norm_eps=NORM_EPS,
        activation=activation_named(c.get("activation_function", "gelu")),
        tied_output=scaled,  # The one Transformer always scales its input embeddings.
        output_bias=bool(bias.any()),
    )
    tokenizer = repository.settings("tokenizer_config.json", required=False)
    languages = (tokenizer.get(f"{side}_lang") or side for side in ("source", "target"))
    if tokenizer.get("separate_vocabs"):
        raise UserError("Its separate_vocabs is true, which is not supported.")
    own = c.get("t2017", {})  # If t2017 exported it.
    data = {"source": next(languages), "target": next(languages), "vocab_size": vocabulary.size}
    settings = {"data": data | own.get("data", {}), "decode": own.get("decode", {})}
    config = Config.from_dict({**settings, "model": vars(model)})
    params = to_params(tensors, tensor_name, config, vocabulary)
    params = reorder_channels(params, np.argsort(marian_channels(d_model)))
    longest = min(c.get("max_position_embeddings", 1024), MAX_LENGTH)
    return TrainedModel(config, vocabulary, params, own.get("longest_source", longest), "imported")


def _vocabulary(repository: Repository, c: dict) -> ImportedVocabulary:
    pieces = [""] * c["vocab_size"]
    for piece, index in repository.settings("vocab.json").items():
        if index not in range(len(pieces)):
            raise UserError(f"The id {index} in vocab.json does not fit config.json.")
        pieces[index] = piece
    banned = repository.settings("generation_config.json", required=False).get("suppress_tokens")
    return ImportedVocabulary.of(
        *map(repository.read, ("source.spm", "target.spm")),
        pieces=pieces,
        start=c["decoder_start_token_id"],
        end=c["eos_token_id"],
        padding=c["pad_token_id"],
        unwritable=sorted({c["pad_token_id"], *(banned or [])}),
        silent=[],
    )

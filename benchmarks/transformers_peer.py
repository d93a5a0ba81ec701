"""The translation peer: a run's own weights in Transformers, decoded by `generate`."""

import numpy as np
import torch
import transformers
from flax.traverse_util import flatten_dict

from t2017.model.positions import sinusoids
from t2017.runs.loading import TrainedModel

POSITIONS = 512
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
    "encoder_norm": "encoder.layer_norm",
    "decoder_norm": "decoder.layer_norm",
    "embedding": "shared.weight",
    "kernel": "weight",
    "scale": "weight",
    "bias": "bias",
    "feed_forward": "",
    "norm": "",
}


def to_transformers(trained: TrainedModel) -> transformers.PreTrainedModel:
    """Marian is the paper's model, and Pegasus is the same with pre-norm."""
    c, vocabulary = trained.config.model, trained.vocabulary
    kind = (
        transformers.PegasusForConditionalGeneration if c.pre_norm else transformers.MarianMTModel
    )
    sizes = {"attention_heads": c.heads, "ffn_dim": c.d_ff}
    config = kind.config_class(
        **{f"{stack}_{name}": sizes[name] for stack in ("encoder", "decoder") for name in sizes},
        vocab_size=vocabulary.size,
        d_model=c.d_model,
        encoder_layers=c.encoder_layers,
        decoder_layers=c.decoder_layers,
        activation_function="relu",
        scale_embedding=True,
        max_position_embeddings=POSITIONS,
        pad_token_id=0,
        eos_token_id=vocabulary.end_id,
        decoder_start_token_id=vocabulary.start_id,
        forced_eos_token_id=None,
    )
    state = {}
    for path, array in flatten_dict(trained.params).items():
        parts = [NAMES.get(part, part.replace("_", ".layers.")) for part in path]
        state[".".join(filter(None, parts))] = array.T if path[-1] == "kernel" else array
    for stack in ("encoder", "decoder"):
        state[f"{stack}.embed_tokens.weight"] = state["shared.weight"]
        state[f"{stack}.embed_positions.weight"] = sinusoids(np.arange(POSITIONS)[None], c.d_model)[
            0
        ]
    model = kind(config).eval()
    model.model.load_state_dict({name: torch.tensor(np.array(x)) for name, x in state.items()})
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

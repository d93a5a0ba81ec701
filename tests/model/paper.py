"""The paper's equations in NumPy, in float64: one sentence pair, one head at a time."""

import numpy as np


def position_encoding(length, d_model):
    table = np.zeros((length, d_model))
    for pos in range(length):
        for i in range(d_model // 2):
            table[pos, 2 * i] = np.sin(pos / 10000 ** (2 * i / d_model))
            table[pos, 2 * i + 1] = np.cos(pos / 10000 ** (2 * i / d_model))
    return table


def layer_norm(p, x, eps):
    centred = x - x.mean(-1, keepdims=True)
    return p["scale"] * centred / np.sqrt(x.var(-1, keepdims=True) + eps) + p["bias"]


def affine(p, x, columns=slice(None)):
    return x @ p["kernel"][:, columns] + p["bias"][columns]


def attention(q, k, v, causal):
    scores = q @ k.T / np.sqrt(k.shape[1])
    if causal:
        scores[np.triu_indices(len(scores), 1)] = -np.inf
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True) @ v


def multi_head(p, c, x, context=None, causal=False):
    context = x if context is None else context
    heads = []
    for i in range(c.heads):
        k_columns, v_columns = slice(i * c.d_k, (i + 1) * c.d_k), slice(i * c.d_v, (i + 1) * c.d_v)
        q, k = affine(p["query"], x, k_columns), affine(p["key"], context, k_columns)
        heads.append(attention(q, k, affine(p["value"], context, v_columns), causal))
    return affine(p["output"], np.concatenate(heads, axis=1))


def feed_forward(p, c, x):
    return affine(p["contract"], np.maximum(0, affine(p["expand"], x)))


def logits(p, c, source, target, start_id):
    def embed(tokens):
        learned = c.positions == "learned"
        table = p["positions"] if learned else position_encoding(len(tokens), c.d_model)
        return p["embedding"][tokens] * np.sqrt(c.d_model) + table[: len(tokens)]

    def sublayer(function, weights, around, x, **options):
        if c.pre_norm:
            return x + function(weights, c, layer_norm(around["norm"], x, c.norm_eps), **options)
        return layer_norm(around["norm"], x + function(weights, c, x, **options), c.norm_eps)

    z = embed(list(source))
    for n in range(c.encoder_layers):
        layer = p[f"encoder_{n}"]
        z = sublayer(multi_head, layer["self_attention"], layer["around_self"], z)
        z = sublayer(feed_forward, layer["feed_forward"], layer["around_feed_forward"], z)
    if c.pre_norm:
        z = layer_norm(p["encoder_norm"], z, c.norm_eps)

    y = embed([start_id, *target[:-1]])
    for n in range(c.decoder_layers):
        layer = p[f"decoder_{n}"]
        y = sublayer(multi_head, layer["self_attention"], layer["around_self"], y, causal=True)
        y = sublayer(multi_head, layer["cross_attention"], layer["around_cross"], y, context=z)
        y = sublayer(feed_forward, layer["feed_forward"], layer["around_feed_forward"], y)
    if c.pre_norm:
        y = layer_norm(p["decoder_norm"], y, c.norm_eps)
    return y @ p["embedding"].T

"""Taking heads out of a model's weights. What is left computes what closed gates would."""

import dataclasses
from collections.abc import Iterable

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from t2017.config import ModelConfig
from t2017.head_names import Head, module_of
from t2017.model.transformer import Params


def without_heads(
    config: ModelConfig, params: Params, heads: Iterable[Head]
) -> tuple[ModelConfig, Params]:
    heads = sorted(set(heads))
    names = " ".join([*config.removed_heads.split(), *map(str, heads)])
    smaller, flat = dataclasses.replace(config, removed_heads=names), flatten_dict(params)
    for kind, layer in {head[:2] for head in heads}:
        before, after = config.kept(kind, layer), smaller.kept(kind, layer)
        stays = np.isin(before, after)
        group_stays = np.isin(np.unique(config.groups(before)), config.groups(after))
        for name, axis, channels in [
            ("query", -1, stays.repeat(config.d_k)),
            ("key", -1, group_stays.repeat(config.d_k)),
            ("value", -1, group_stays.repeat(config.d_v)),
            ("output", 0, stays.repeat(config.d_v)),
        ]:
            parts = ["kernel", "bias"] if config.biases and name != "output" else ["kernel"]
            for path in ((*module_of(kind, layer), name, part) for part in parts):
                flat[path] = np.asarray(flat[path]).compress(channels, axis)
    return smaller, unflatten_dict({path: x for path, x in flat.items() if x.size})

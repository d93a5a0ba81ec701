"""One sentence through the model: its attention, its choices and its vectors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, Integer

from t2017.analysis import geometry
from t2017.analysis.pages import Page, packed_weights
from t2017.analysis.reading import exact, longest, of_kind, of_pair
from t2017.analysis.words import by_word, group_pieces, labels_of
from t2017.config import ModelConfig
from t2017.data.text import clean
from t2017.data.vocabulary import Vocabulary
from t2017.decoding.translator import Translator
from t2017.errors import UserError
from t2017.files import AnyPath
from t2017.head_names import KINDS
from t2017.model.probes import Activations

MAX_TOKENS = 256  # On a side. The page holds every weight of every head.
CANDIDATES, FEWEST_POSITIONS = 5, 48
# What each kind's rows and columns stand for. The decoder reads the target one token late.
AXES = {
    "encoder": ("source", "source"),
    "decoder": ("inputs", "inputs"),
    "cross": ("target", "source"),
}


@dataclass(frozen=True, repr=False)
class Inspection(Page):
    sentence: str
    translation: str
    ids: dict[str, list[int]]  # Of "source", "target", and the decoder's "inputs".
    attention: dict[str, Float[np.ndarray, "layers heads query key"]]  # A pruned head has zeros.
    probabilities: Float[np.ndarray, "target"]
    candidates: Integer[np.ndarray, "target candidates"]  # The likeliest tokens at each step.
    candidate_probabilities: Float[np.ndarray, "target candidates"]
    neighbours: dict[str, dict[str, geometry.Neighbours]]  # By "source" or "inputs", and measure.
    paths: dict[str, geometry.Paths]  # Likewise.
    position_similarity: Float[np.ndarray, "positions positions"] | None
    config: ModelConfig
    vocabulary: Vocabulary

    script = "inspect"

    def pieces(self, side: str) -> list[str]:
        return self.vocabulary.pieces(self.ids[side])

    def words(self, side: str) -> list[str]:
        return group_pieces(self.vocabulary, self.ids[side])[0]

    def word_attention(self, kind: str) -> Float[np.ndarray, "layers heads query key"]:
        queries, keys = (group_pieces(self.vocabulary, self.ids[side])[1] for side in AXES[kind])
        return by_word(self.attention[kind], queries, keys)

    def bertviz(self, tensor: Callable[[np.ndarray], Any] = np.asarray) -> dict[str, Any]:
        """Keywords for BertViz's `model_view` and `head_view`. Give them `torch.tensor`."""
        layers = {f"{k}_attention": [*map(tensor, x[:, None])] for k, x in self.attention.items()}
        tokens = {"encoder_tokens": self.pieces("source"), "decoder_tokens": self.pieces("inputs")}
        return layers | tokens

    def save(self, path: AnyPath) -> None:
        self.write_page(path)

    def page_data(self) -> dict[str, Any]:
        def named(ids: np.ndarray, values: np.ndarray) -> list[list[tuple[str, float]]]:
            rows = zip(ids.tolist(), values.tolist(), strict=True)
            return [list(zip(labels_of(self.vocabulary, x), y, strict=True)) for x, y in rows]

        def unit(labels: Callable[[str], list[str]], maps: Callable[[str], Any]) -> dict[str, Any]:
            weights = {kind: packed_weights(maps(kind)) for kind in KINDS}
            return {"labels": {side: labels(side) for side in self.ids}, "attention": weights}

        c, similarity = self.config, self.position_similarity
        return {
            "sentence": self.sentence,
            "translation": self.translation,
            "axes": AXES,
            "width": c.heads,
            "kept": {k: [c.kept(*at) for at in c.attention_layers([k])] for k in KINDS},
            "piece": unit(
                lambda x: labels_of(self.vocabulary, self.ids[x]), self.attention.__getitem__
            ),
            "word": unit(self.words, self.word_attention),
            "probabilities": self.probabilities,
            "candidates": named(self.candidates, self.candidate_probabilities),
            "neighbours": {
                side: {measure: named(*found) for measure, found in of.items()}
                for side, of in self.neighbours.items()
            },
            "paths": {
                side: {"points": x.on_sphere, "degrees": x.degrees, "explained": x.explained}
                for side, x in self.paths.items()
            },
            "positions": c.positions,
            "similarity": None if similarity is None else packed_weights((similarity + 1) / 2),
        }


def inspect(
    translator: Translator, sentence: str, translation: str | None = None, **options: Any
) -> Inspection:
    """Follow `sentence` and its `translation`, or the model's own. `options` are the model's."""
    translator = exact(translator)
    vocabulary, config = translator.vocabulary, translator.config.model
    most = min(MAX_TOKENS, longest(translator))

    def encode(text: str, name: str, prefix: list[int]) -> list[int]:
        if not clean(text):
            raise UserError(f"The {name} is blank. Give some text.")
        if len(ids := prefix + vocabulary.encode([text], name == "translation")[0]) > most:
            raise UserError(f"The {name} has {len(ids):,} tokens. A page shows up to {most}.")
        return ids

    source = encode(sentence, "sentence", translator.prefix(**options))
    if translation is None:
        target = translator.search([source], **options)[0].ids[:most]
        translation = vocabulary.decode(target)
    else:
        target = encode(translation, "translation", [])
    ids = {"source": source, "target": target, "inputs": [vocabulary.start_id, *target[:-1]]}
    found = of_pair(translator.model, translator.variables(**options), (source, target))
    probabilities = np.asarray(jax.nn.softmax(found["logits"][0]))
    candidates = np.argsort(-probabilities, axis=1)[:, :CANDIDATES]
    embedding = np.asarray(translator.params["embedding"], np.float32)
    stacks = {"source": "encoder", "inputs": "decoder"}
    positions = max(len(source), len(target), FEWEST_POSITIONS)
    return Inspection(
        sentence=sentence,
        translation=translation,
        ids=ids,
        attention={kind: _with_gaps(found, config, kind) for kind in KINDS},
        probabilities=probabilities[np.arange(len(target)), target],
        candidates=candidates,
        candidate_probabilities=np.take_along_axis(probabilities, candidates, axis=1),
        neighbours={side: geometry.nearest(embedding, ids[side]) for side in stacks},
        paths={side: _paths(embedding[ids[side]], found, config, x) for side, x in stacks.items()},
        position_similarity=geometry.position_similarity(config, translator.params, positions),
        config=config,
        vocabulary=vocabulary,
    )


def _with_gaps(found: Activations, config: ModelConfig, kind: str) -> np.ndarray:
    layers = of_kind(found, config, kind, "attention")
    maps = np.zeros((len(layers), config.heads, *layers[0].shape[2:]), np.float32)
    for layer, weights in enumerate(layers):
        maps[layer, list(config.kept(kind, layer))] = weights[0]
    return maps


def _paths(
    embedded: np.ndarray, found: Activations, config: ModelConfig, stack: str
) -> geometry.Paths:
    outputs = [found[f"{stack}_{i}/hidden"][0] for _, i in config.attention_layers([stack])]
    return geometry.paths(np.stack([embedded, found[f"{stack}_input"][0], *outputs]))

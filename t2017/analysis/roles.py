"""Where heads point, counted a sentence at a time, and the roles of Voita et al. 2019.

A head points where its largest weight falls. Callers leave out the end token and any prefix.
"""

import collections
from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Bool, Float, Integer

from t2017.analysis.parses import Arc

Maps = Float[np.ndarray, "heads query key"]
PerHead = Float[np.ndarray, "heads"]

POSITIONAL = 0.9  # Share of tokens at one offset.
MARGIN = 0.1  # Above a baseline, in points.
FEWEST = 20  # A share of fewer cases is noise.
RARE = 0.5  # The study's head points at one of the two rarest tokens more often than this.
DEPENDENTS = {"nsubj": "subject", "obj": "object", "amod": "adjective", "advmod": "adverb"}


class Pointing:
    """Confidence, and the offsets that heads point at."""

    def __init__(self, heads: int) -> None:
        self.tokens = self._with_choice = 0
        self._largest = np.zeros(heads)
        self._offsets: dict[int, PerHead] = collections.defaultdict(lambda: np.zeros(heads))

    def add(self, maps: Maps) -> PerHead:
        """Count a sentence. Gives each head's confidence on it."""
        offsets = maps.argmax(axis=2) - np.arange(maps.shape[1])
        for offset in np.unique(offsets).tolist():
            self._offsets[offset] += (offsets == offset).sum(axis=1)
        self.tokens += maps.shape[1]
        self._with_choice += maps.shape[1] * (maps.shape[2] > 2)
        self._largest += (largest := maps.max(axis=2)).sum(axis=1)
        return largest.mean(axis=1)

    @property
    def confidence(self) -> PerHead:
        return self._largest / self.tokens

    def offsets(self, head: int) -> dict[int, float]:
        counts = sorted(self._offsets.items())
        return {offset: float(n[head] / self.tokens) for offset, n in counts if n[head]}

    def position(self, head: int) -> int | None:
        """The offset of a positional head. Among one or two keys, any head would look like one."""
        if self._with_choice < max(FEWEST, self.tokens / 2):
            return None
        return next((at for at, share in self.offsets(head).items() if share >= POSITIONAL), None)


class Rarity:
    """How often heads point at the rarest tokens, in sentences that have a rare one."""

    def __init__(self, heads: int, counts: Integer[np.ndarray, "vocab"], frequent: int) -> None:
        self._counts, self._most_for_rare = counts, np.sort(counts)[-frequent - 1]
        self.sentences = self._tokens = 0
        self._hits, self._by_chance = np.zeros((2, heads)), 0.0

    def rarest(self, keys: Sequence[int]) -> Bool[np.ndarray, "2 key"]:
        """Which keys are the rarest token, and which are one of the two rarest."""
        order = sorted(set(keys), key=lambda token: (self._counts[token], -token))
        return np.stack([np.isin(keys, order[:1]), np.isin(keys, order[:2])])

    def add(self, maps: Maps, keys: Sequence[int]) -> PerHead | None:
        """Count a sentence, if it qualifies. Gives the weight that each head puts on the two."""
        if self._counts[list(keys)].min() > self._most_for_rare:
            return None
        rarest = self.rarest(keys)
        self.sentences += 1
        self._tokens += maps.shape[1]
        self._hits += rarest[:, maps.argmax(axis=2)].sum(axis=2)
        self._by_chance += maps.shape[1] * rarest[1].mean()
        return maps[..., rarest[1]].sum(axis=2).mean(axis=1)

    def shares(self, head: int) -> dict[str, float]:
        totals = {"rarest": self._hits[0, head], "two_rarest": self._hits[1, head]}
        return {
            k: float(n / self._tokens) for k, n in {**totals, "chance": self._by_chance}.items()
        }

    def head(self) -> int | None:
        """The one that does it most, if it does so for most tokens and well above chance."""
        if self.sentences < FEWEST:
            return None
        shares = self.shares(best := int(self._hits[1].argmax()))
        return best if shares["two_rarest"] > max(RARE, shares["chance"] + MARGIN) else None


class Syntax:
    """How often heads point at the related word, for each relation and direction."""

    def __init__(self, heads: int) -> None:
        self.cases: collections.Counter[str] = collections.Counter()
        self._hits: dict[str, PerHead] = collections.defaultdict(lambda: np.zeros(heads))
        self._offsets: dict[str, collections.Counter[int]] = collections.defaultdict(
            collections.Counter
        )

    def add(self, maps: Maps, arcs: Sequence[Arc]) -> dict[str, PerHead]:
        """Count a sentence, by word. Gives the weight that each head puts on each relation."""
        pointed, weights = maps.argmax(axis=2), {}
        for name, related in directed(arcs).items():
            for word, others in related.items():
                self.cases[name] += 1
                self._hits[name] += np.isin(pointed[:, word], others)
                self._offsets[name].update(other - word for other in others)
            on_related = [maps[:, word, others].sum(axis=1) for word, others in related.items()]
            weights[name] = np.mean(on_related, axis=0)
        return weights

    def baselines(self) -> dict[str, tuple[int, float]]:
        """Each relation's commonest offset, and the accuracy of always pointing there."""
        return {
            name: (offset, count / self.cases[name])
            for name in relation_names()
            if self.cases[name] >= FEWEST
            for offset, count in self._offsets[name].most_common(1)
        }

    def accuracy(self, head: int) -> dict[str, float]:
        return {name: float(self._hits[name][head] / self.cases[name]) for name in self.baselines()}

    def relations(self, head: int) -> list[str]:
        """Those that make the head syntactic, the clearest first."""
        baselines = self.baselines()
        lead = {name: value - baselines[name][1] for name, value in self.accuracy(head).items()}
        return sorted(
            (name for name in lead if lead[name] >= MARGIN - 1e-9), key=lambda x: -lead[x]
        )


def relation_names() -> Iterator[str]:
    for relation in DEPENDENTS:
        yield from _directions(relation)


def directed(arcs: Sequence[Arc]) -> dict[str, dict[int, list[int]]]:
    """For each relation and direction, the words that each word should point at."""
    related: dict[str, dict[int, list[int]]] = {}
    for relation, head, dependent in dict.fromkeys(arcs):
        down, up = _directions(relation)
        related.setdefault(down, {}).setdefault(head, []).append(dependent)
        related.setdefault(up, {}).setdefault(dependent, []).append(head)
    return related


def _directions(relation: str) -> tuple[str, str]:
    head, dependent = "noun" if relation == "amod" else "verb", DEPENDENTS[relation]
    return f"{head}→{dependent}", f"{dependent}→{head}"

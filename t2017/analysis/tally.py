"""Everything that is counted about the heads of one kind, and the rows that come of it."""

from typing import Any

import numpy as np

from t2017.analysis.examples import Example, Examples
from t2017.analysis.frequencies import Frequencies
from t2017.analysis.parses import Parse
from t2017.analysis.roles import FEWEST, Maps, Pointing, Rarity, Syntax, directed
from t2017.analysis.words import Owners, by_word, labels_of
from t2017.data.vocabulary import Vocabulary
from t2017.decoding.forcing import TokenPair
from t2017.head_names import Head


class Tally:
    def __init__(
        self, kind: str, heads: list[Head], vocabulary: Vocabulary, frequencies: Frequencies
    ) -> None:
        self.kind, self.heads, self._vocabulary = kind, heads, vocabulary
        self.pointing, self.syntax = Pointing(len(heads)), Syntax(len(heads))
        self.rarity = Rarity(len(heads), frequencies.counts, frequencies.frequent)
        self.importance, self.relevance = np.zeros((2, len(heads)))  # Sums.
        self._examples, self._queries = Examples(), 0

    def add_pair(self, maps: Maps, pair: TokenPair, prefix: int) -> None:
        """`maps` covers the pair's tokens, the prefix and the end token included."""
        source, target = pair
        inputs = [self._vocabulary.start_id, *target[:-1]]
        words, whole = slice(prefix, -1), slice(None)
        written = slice(-1 if target[-1] == self._vocabulary.end_id else None)
        (queries, rows), (keys, columns) = {
            "encoder": ((source, words), (source, words)),
            "decoder": ((inputs, whole), (inputs, whole)),
            "cross": ((target, written), (source, words)),
        }[self.kind]
        self._queries += len(queries)
        if not (maps := maps[:, rows, columns]).size:
            return
        labels = [labels_of(self._vocabulary, ids) for ids in (queries[rows], keys[columns])]
        self._examples.offer("confidence", self.pointing.add(maps), labels[0], labels[1], maps)
        if self.kind != "decoder" and (scores := self.rarity.add(maps, keys[columns])) is not None:
            rare = np.flatnonzero(self.rarity.rarest(keys[columns])[1]).tolist()
            marked = [(query, key) for query in range(maps.shape[1]) for key in rare]
            self._examples.offer("rare", scores, labels[0], labels[1], maps, marked)

    def add_parse(self, maps: Maps, parse: Parse, owners: Owners) -> None:
        """`maps` covers the pieces of the parse's words alone."""
        arcs = [arc for arc in parse.arcs if arc.head in owners and arc.dependent in owners]
        maps = by_word(maps, owners, owners)
        words = [word.strip() for word in parse.words[: maps.shape[1]]]
        for name, scores in self.syntax.add(maps, arcs).items():
            marked = [(word, x) for word, others in directed(arcs)[name].items() for x in others]
            self._examples.offer(name, scores, words, words, maps, marked)

    def row(self, i: int) -> dict[str, Any]:
        head, offset, relations = self.heads[i], self.pointing.position(i), self.syntax.relations(i)
        layer = self.relevance[[other.layer == head.layer for other in self.heads]].sum()
        roles = {
            "positional": offset is not None,
            "syntactic": bool(relations),
            "rare": i == self.rarity.head(),
        }
        return {
            **head._asdict(),
            "confidence": float(self.pointing.confidence[i]),
            "relevance": float(self.relevance[i] / layer) if layer else 0.0,
            "importance": float(self.importance[i] / self._queries),
            "roles": [role for role, holds in roles.items() if holds],
            "offsets": {str(at): share for at, share in self.pointing.offsets(i).items()},
            "offset": offset,
            "relations": relations,
            "syntax": self.syntax.accuracy(i),
            "rare": self.rarity.shares(i) if self.rarity.sentences >= FEWEST else None,
        }

    def examples(self, i: int) -> dict[str, list[Example]]:
        """For each of the head's roles, and where it is surest."""
        criteria = [*self.syntax.relations(i)[:2], *["rare"] * (i == self.rarity.head())]
        if not criteria or self.pointing.position(i) is not None:
            criteria.append("confidence")
        return {criterion: self._examples.of(criterion, i) for criterion in criteria}

"""Text in, text out."""

import collections
import hashlib
import itertools
import logging
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jax
import jax.numpy as jnp

from t2017.config import PRECISIONS, Config
from t2017.data.corpus import Pair
from t2017.decoding.batching import Hypothesis, Request, Searcher
from t2017.decoding.forcing import encoded_chunks, log_probabilities, paired
from t2017.decoding.interventions import interventions
from t2017.decoding.options import Options
from t2017.decoding.search import Rules
from t2017.decoding.splitting import split_line
from t2017.errors import UserError
from t2017.model.transformer import Variables
from t2017.runtime import keep_compiled_programs
from t2017.trained import TrainedModel, build_transformer

log = logging.getLogger(__name__)

CHUNK_LINES = 8192  # Sorted by length together. Memory does not grow beyond them.


class Translator:
    """A trained model, ready to translate or to answer prompts. `t2017.load` makes one."""

    def __init__(self, trained: TrainedModel, precision: str = "float32") -> None:
        if precision not in PRECISIONS:
            raise UserError(f"precision must be one of {', '.join(PRECISIONS)}, not {precision!r}.")
        keep_compiled_programs()
        self.config, self.vocabulary = trained.config, trained.vocabulary
        self.weights, self.longest_source = trained.weights, trained.longest_source
        self.model = build_transformer(self.config, self.vocabulary, precision)
        matrices_rounded = jax.tree.map(
            lambda x: x.astype(jnp.dtype(precision), copy=False) if x.ndim == 2 else x,
            trained.params,
        )
        self._search = Searcher(self.model, matrices_rounded)
        self.params = self._search.copies[0]

    def translate(self, lines: Iterable[str], *args: Any, **options: Any) -> list[str]:
        """One output for each line, in order. The other arguments are those of `Options`."""
        if isinstance(lines, str):
            raise UserError("translate takes a list of lines. Put a single one in brackets.")
        return list(itertools.chain(*self.stream([lines], *args, **options)))

    def stream(
        self, blocks: Iterable[Iterable[str]], *args: Any, **options: Any
    ) -> Iterator[list[str]]:
        """Like `translate`, but it answers each block of lines before it asks for the next."""
        config, search = self._searching(Options(*args, **options))
        done = 0
        for lines in map(iter, blocks):
            while chunk := list(itertools.islice(lines, CHUNK_LINES)):
                parts = self._sources(chunk, config, done + 1)
                found = iter(search([source for line in parts for source in line]))
                numbered = enumerate(parts, done + 1)
                yield [self._join([next(found) for _ in line], number) for number, line in numbered]
                done += len(chunk)

    def search(self, sources: list[list[int]], **options: Any) -> list[Hypothesis]:
        """`translate` for token ids, which take no prefix and are never split."""
        return self._searching(Options(**options))[1](sources)

    def score(self, sources: Iterable[str], targets: Iterable[str], **options: Any) -> list[float]:
        """The natural-log probability of each target, its end token included, given its source."""
        return list(itertools.chain(*self.stream_scores(paired(sources, targets), **options)))

    def stream_scores(self, pairs: Iterable[Pair], **options: Any) -> Iterator[list[float]]:
        variables, most = self.variables(**options), self.config.model.longest_sentence
        for chunk in encoded_chunks(pairs, self.vocabulary, self.prefix(**options), most):
            yield log_probabilities(self.model, variables, chunk).tolist()

    def variables(self, **options: Any) -> Variables:
        """What to apply `model` with, for the options `mask_heads` and `replace`."""
        asked = Options(**options)
        return {"params": self.params, **interventions(self.model, asked.mask_heads, asked.replace)}

    def prefix(self, **options: Any) -> list[int]:
        """The tokens that go before every source."""
        text = Options(**options).applied_to(self.config).data.prefix
        return self.vocabulary.encode([text])[0][:-1]

    def _searching(
        self, asked: Options
    ) -> tuple[Config, Callable[[list[list[int]]], list[Hypothesis]]]:
        config = asked.checked(self.config.model.longest_sentence).applied_to(self.config)
        ids = self.vocabulary.end_id, self.vocabulary.unwritable_ids
        rules = Rules(config.decode.beam, *ids, asked.sampling)
        edits = interventions(self.model, asked.mask_heads, asked.replace)
        seen: collections.Counter[bytes] = collections.Counter()

        def request(source: list[int]) -> Request:
            limit = asked.max_length or _limit(source, config)
            return Request(source, limit, _seed(source, asked.seed, seen) if asked.sampling else 0)

        def search(sources: list[list[int]]) -> list[Hypothesis]:
            return self._search([*map(request, sources)], rules, config.decode.alpha, edits)

        return config, search

    def _sources(self, lines: list[str], config: Config, first: int) -> list[list[list[int]]]:
        """What to search for each line: nothing if it is blank, several parts if it is long."""
        for line in lines:
            if not isinstance(line, str):
                raise UserError(f'Each line must be text, not {line!r:.40}. Use "" for a gap.')
        prefix, most = (
            self.vocabulary.encode([config.data.prefix])[0][:-1],
            config.model.longest_sentence,
        )
        room = max(self.longest_source - len(prefix), self.longest_source // 2)
        sources = []
        for number, (line, ids) in enumerate(
            zip(lines, self.vocabulary.encode(lines), strict=True), first
        ):
            parts = [ids] if len(ids) > 1 else []
            if len(ids) > room and config.data.task == "translation":
                parts = split_line(line, self.vocabulary, room, config.data.source)
            sources.append([prefix + part for part in parts])
            if (length := max(map(len, sources[-1]), default=0)) > most:
                raise UserError(
                    f"Line {number} has {length:,} tokens. Shorten it to {most:,} or fewer."
                )
        return sources

    def _join(self, hypotheses: list[Hypothesis], line_number: int) -> str:
        if any(tokens[-1:] != [self.vocabulary.end_id] for tokens, _ in hypotheses):
            log.warning("Line %d: the translation stopped at the length limit.", line_number)
        return " ".join(self.vocabulary.decode(tokens) for tokens, _ in hypotheses)


def _limit(source: list[int], config: Config) -> int:
    """A translation is about as long as its source. An answer may be as long as any in training."""
    length = config.data.max_length if config.data.task == "prompt" else len(source)
    return min(length + config.decode.extra_length, config.model.longest_sentence)


def _seed(source: list[int], seed: int, seen: collections.Counter[bytes]) -> int:
    """From the text and how often it has come, so neighbours change nothing and repeats differ."""
    text = hashlib.sha256(repr(source).encode()).digest()[:8]
    seen[text] += 1
    return int.from_bytes(hashlib.sha256(text + f"{seed} {seen[text]}".encode()).digest()[:4])

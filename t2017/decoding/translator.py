"""Text in, text out."""

import itertools
import logging
from collections.abc import Iterable, Iterator

import jax
import jax.numpy as jnp

from t2017.config import PRECISIONS, check
from t2017.decoding.batching import Hypothesis, Request, Searcher
from t2017.decoding.search import Rules
from t2017.decoding.splitting import split_line
from t2017.errors import UserError
from t2017.runs.loading import TrainedModel, build_transformer
from t2017.runtime import keep_compiled_programs

log = logging.getLogger(__name__)

CHUNK_LINES = 8192  # Sorted by length together. Memory does not grow beyond them.


class Translator:
    """A trained model, ready to translate. `t2017.load` makes one."""

    def __init__(self, trained: TrainedModel, precision: str = "float32") -> None:
        if precision not in PRECISIONS:
            raise UserError(f"precision must be one of {', '.join(PRECISIONS)}, not {precision!r}.")
        keep_compiled_programs()
        self.config, self.vocabulary = trained.config, trained.vocabulary
        self.weights, self.longest_source = trained.weights, trained.longest_source
        self.model = build_transformer(self.config, self.vocabulary, precision)
        matrices_rounded = jax.tree.map(
            lambda x: x.astype(jnp.dtype(precision)) if x.ndim == 2 else x, trained.params
        )
        self._search = Searcher(self.model, matrices_rounded)
        self.params = self._search.copies[0]

    def translate(
        self,
        lines: Iterable[str],
        beam: int | None = None,
        alpha: float | None = None,
        max_length: int | None = None,
    ) -> list[str]:
        """One translation for each line, in order. Options left out follow the run's config.

        `max_length` is the most tokens in an output, in place of the input's length plus 50.
        """
        if isinstance(lines, str):
            raise UserError("translate takes a list of lines. Put a single one in brackets.")
        return list(itertools.chain(*self.stream([lines], beam, alpha, max_length)))

    def stream(
        self,
        blocks: Iterable[Iterable[str]],
        beam: int | None = None,
        alpha: float | None = None,
        max_length: int | None = None,
    ) -> Iterator[list[str]]:
        """Like `translate`, but it answers each block of lines before it asks for the next."""
        decode = self.config.decode
        beam = check("decode.beam", decode.beam if beam is None else beam, called="beam")
        alpha = check("decode.alpha", decode.alpha if alpha is None else alpha, called="alpha")
        self._check_max_length(max_length)
        rules = Rules(beam, self.vocabulary.end_id, self.vocabulary.unwritable_ids)
        number = itertools.count(1)
        for lines in map(iter, blocks):
            while chunk := list(itertools.islice(lines, CHUNK_LINES)):
                parts = self._split(chunk)
                requests = [
                    Request(ids, self._limit(ids, max_length)) for line in parts for ids in line
                ]
                found = iter(self._search(requests, rules, alpha))
                yield [self._join([next(found) for _ in line], next(number)) for line in parts]

    def _split(self, lines: list[str]) -> list[list[list[int]]]:
        """Each line as the sources to translate: none if it is blank, several if it is long."""
        for line in lines:
            if not isinstance(line, str):
                raise UserError(f'Each line must be text, not {line!r:.40}. Use "" for a gap.')
        limit, language = self.longest_source, self.config.data.source
        return [
            split_line(line, self.vocabulary, limit, language) if len(ids) > limit
            else [ids] if len(ids) > 1
            else []
            for line, ids in zip(lines, self.vocabulary.encode(lines), strict=True)
        ]  # fmt: skip

    def _join(self, hypotheses: list[Hypothesis], line_number: int) -> str:
        if any(tokens[-1:] != [self.vocabulary.end_id] for tokens, _ in hypotheses):
            log.warning("Line %d: the translation stopped at the length limit.", line_number)
        return " ".join(self.vocabulary.decode(tokens) for tokens, _ in hypotheses)

    def _limit(self, source: list[int], max_length: int | None) -> int:
        return max_length or len(source) + self.config.decode.extra_length

    def _check_max_length(self, max_length: int | None) -> None:
        most = self.config.model.longest_sentence
        if max_length is not None and max_length not in range(1, most + 1):
            raise UserError(f"The maximum length must be from 1 to {most}, not {max_length!r}.")

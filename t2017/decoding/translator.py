"""Text in, text out."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from t2017.compiled import keep_compiled_programs
from t2017.config import SEARCH_PRECISIONS, Config
from t2017.data.text import Pair, as_lines
from t2017.decoding.batching import Searcher
from t2017.decoding.candidates import Candidate
from t2017.decoding.forcing import encoded_chunks, log_probabilities, paired
from t2017.decoding.interventions import interventions
from t2017.decoding.options import Options
from t2017.decoding.session import Session
from t2017.errors import UserError
from t2017.model.ensemble import Ensemble
from t2017.model.rounding import rounded
from t2017.model.transformer import Params, Variables
from t2017.runtime import fastest_precision
from t2017.trained import Description, TrainedModel, build_transformer


class Translator:
    """A trained model or an ensemble, ready to translate or to answer. `t2017.load` makes one.

    At the precision "auto", text comes from the fastest that is as good, and numbers from float32.
    """

    def __init__(
        self, trained: TrainedModel | Sequence[TrainedModel], precision: str = "auto"
    ) -> None:
        if precision not in SEARCH_PRECISIONS:
            choices = ", ".join(SEARCH_PRECISIONS)
            raise UserError(f"precision must be one of {choices}, not {precision!r}.")
        keep_compiled_programs()
        self.members = [trained] if isinstance(trained, TrainedModel) else list(trained)
        self._described = Description.of(self.members)
        self.config, self.vocabulary = self._described.config, self._described.vocabulary
        self.weights, self.longest_source = self.members[0].weights, self._described.longest_source
        self.precision = "float32" if precision == "auto" else precision
        self._text_precision = fastest_precision() if precision == "auto" else precision
        self._searchers: dict[str, Searcher] = {}

    @property
    def model(self) -> Any:
        return self._searcher(self.precision).model

    @property
    def params(self) -> Params:
        return self._searcher(self.precision).copies[0]

    def translate(self, lines: Iterable[str], *args: Any, **options: Any) -> list[str]:
        """One output for each line, in order. The other arguments are those of `Options`."""
        return list(itertools.chain(*self.stream([as_lines(lines)], *args, **options)))

    def stream(
        self, blocks: Iterable[Iterable[str]], *args: Any, **options: Any
    ) -> Iterator[list[str]]:
        """Like `translate`, but it answers each block of lines before it asks for the next."""
        if (asked := Options(*args, **options)).nbest != 1:
            raise UserError("A line of text holds one translation. For more, ask for candidates.")
        for chunk in self._session(self._text_precision, asked).stream(blocks):
            yield [candidates[0].text for candidates in chunk]

    def candidates(self, lines: Iterable[str], **options: Any) -> list[list[Candidate]]:
        """Each line's `nbest` translations, the best first, with their scores."""
        return list(itertools.chain(*self.stream_candidates([as_lines(lines)], **options)))

    def stream_candidates(
        self, blocks: Iterable[Iterable[str]], **options: Any
    ) -> Iterator[list[list[Candidate]]]:
        return self._session(self.precision, Options(**options)).stream(blocks)

    def search(self, sources: list[list[int]], **options: Any) -> list[Candidate]:
        """`translate` for token ids, which take no prefix and are never split."""
        session = self._session(self._text_precision, Options(**options))
        return [candidates[0] for candidates in session.search([(x, []) for x in sources])]

    def score(self, sources: Iterable[str], targets: Iterable[str], **options: Any) -> list[float]:
        """The natural-log probability of each target, its end token included, given its source."""
        return list(itertools.chain(*self.stream_scores(paired(sources, targets), **options)))

    def stream_scores(self, pairs: Iterable[Pair], **options: Any) -> Iterator[list[float]]:
        variables = self.variables(**options)
        most = self._described.longest_sentence
        for chunk in encoded_chunks(pairs, self.vocabulary, self.prefix(**options), most):
            yield log_probabilities(self.model, variables, chunk).tolist()

    def variables(self, **options: Any) -> Variables:
        """What to apply `model` with, for the options `mask_heads` and `replace`."""
        asked = Options(**options)
        return {"params": self.params, **interventions(self.model, asked.mask_heads, asked.replace)}

    def settings(self, **options: Any) -> Config:
        """The model's config, with the options that it has fields for."""
        return Options(**options).applied_to(self.config)

    def prefix(self, **options: Any) -> list[int]:
        """The tokens that go before every source."""
        return self.vocabulary.fragment(self.settings(**options).data.prefix)

    def _session(self, precision: str, asked: Options) -> Session:
        return Session(self._described, self._searcher(precision), asked)

    def _searcher(self, precision: str) -> Searcher:
        if precision not in self._searchers:
            built = (
                rounded(build_transformer(x.config, x.vocabulary, precision), x.params)
                for x in self.members
            )
            models, weights = zip(*built, strict=True)
            named = {f"members_{i}": params for i, params in enumerate(weights)}
            together = (Ensemble(models), named) if models[1:] else (models[0], weights[0])
            self._searchers[precision] = Searcher(*together)
        return self._searchers[precision]

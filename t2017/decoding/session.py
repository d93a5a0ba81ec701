"""One call of a translator: lines become requests, and what is found becomes candidates."""

import collections
import hashlib
import itertools
import logging
from collections.abc import Iterable, Iterator, Sequence

from t2017.decoding.batching import Hypothesis, Searcher
from t2017.decoding.candidates import Candidate, best_joined, by_least_risk, joined
from t2017.decoding.forcing import require_at_most
from t2017.decoding.interventions import interventions, require_alike_at_every_step
from t2017.decoding.options import Options
from t2017.decoding.planning import Request
from t2017.decoding.search import Rules
from t2017.decoding.splitting import split_line
from t2017.errors import UserError
from t2017.trained import Description

log = logging.getLogger(__name__)

CHUNK_REQUESTS = 8192  # Sorted by length together. No more are held at a time.
MAX_LINE_REQUESTS = 65_536  # A line's parts, times the samples of each.
HORIZON = 4  # Where products are rounded, this changes fewer outputs than the rounding does.


class Session:
    def __init__(self, described: Description, searcher: Searcher, asked: Options) -> None:
        self._longest, self._searcher = described.longest_sentence, searcher
        self._asked, self._vocabulary = asked.checked(self._longest), described.vocabulary
        self._config = asked.applied_to(described.config)
        self._prefix = self._vocabulary.fragment(self._config.data.prefix)
        self._room = max(
            described.longest_source - len(self._prefix), described.longest_source // 2
        )
        self._edits = interventions(searcher.model, asked.mask_heads, asked.replace)
        require_alike_at_every_step(searcher.model, asked.replace or {})
        self._draws = (asked.mbr or asked.nbest) if asked.sampling else 1
        self._seen: collections.Counter[bytes] = collections.Counter()

    def stream(self, blocks: Iterable[Iterable[str]]) -> Iterator[list[list[Candidate]]]:
        """Each line's candidates, a chunk of lines at a time. It never waits for the next block."""
        given, done = "" if self._asked.target_prefix is None else self._asked.target_prefix, 0
        beginnings = itertools.repeat(given) if isinstance(given, str) else iter(given)
        for lines in blocks:
            for chunk in itertools.batched(lines, CHUNK_REQUESTS // self._draws):
                if len(starts := list(itertools.islice(beginnings, len(chunk)))) < len(chunk):
                    raise UserError(f"There is no target prefix for line {done + len(starts) + 1}.")
                yield self._translate(chunk, starts, done + 1)
                done += len(chunk)
        if not isinstance(given, str) and next(beginnings, None) is not None:
            raise UserError(f"There are more target prefixes than the {done:,} lines.")

    def search(self, sources: list[tuple[list[int], list[int]]]) -> list[list[Candidate]]:
        """The candidates for each source and the tokens that its output must begin with."""
        asked, vocabulary, decode = self._asked, self._vocabulary, self._config.decode
        rules = Rules(
            *(decode.beam, vocabulary.end_id, vocabulary.unwritable_ids, asked.sampling),
            nbest=1 if asked.sampling else int(asked.nbest),
            no_repeat=int(asked.no_repeat or 0),
            forcing=any(forced for _, forced in sources),
            horizon=HORIZON * (self._searcher.model.precision != "float32" and decode.alpha <= 1),
        )
        requests = [self._request(*source) for source in sources for _ in range(self._draws)]
        found = iter(self._searcher(requests, rules, decode.alpha, self._edits))
        candidates = [
            [self._candidate(x) for draw in itertools.islice(found, self._draws) for x in draw]
            for _ in sources
        ]
        return [by_least_risk(x)[: asked.nbest] for x in candidates] if asked.mbr else candidates

    def _translate(
        self, lines: Sequence[str], starts: list[str], first: int
    ) -> list[list[Candidate]]:
        for line in (*lines, *starts):
            if not isinstance(line, str):
                raise UserError(f'Each line must be text, not {line!r:.40}. Use "" for a gap.')
        forced = {x: self._vocabulary.fragment(x, target=True) for x in set(starts)}
        sources, sizes = [], []
        encoded = zip(lines, self._vocabulary.encode(lines), starts, strict=True)
        for number, (line, ids, start) in enumerate(encoded, first):
            parts = [self._prefix + part for part in self._parts(line, ids)]
            require_at_most(self._longest, parts, number)
            if len(parts) * self._draws > MAX_LINE_REQUESTS:
                raise UserError(
                    f"Line {number} has {len(parts):,} parts, which would take over "
                    f"{MAX_LINE_REQUESTS:,} searches. Give it as several lines."
                )
            if len(forced[start]) >= (self._asked.max_length or self._longest):
                raise UserError(f"Line {number}: the target prefix leaves no room. Shorten it.")
            sources += [(part, [] if i else forced[start]) for i, part in enumerate(parts)]
            sizes.append(len(parts))
        found = iter(self.search(sources))
        return [
            self._join(list(itertools.islice(found, size)), number)
            for number, size in enumerate(sizes, first)
        ]

    def _parts(self, line: str, ids: list[int]) -> list[list[int]]:
        """What to search for a line: nothing if it is blank, several parts if it is long."""
        data = self._config.data
        if self._asked.sentences or (len(ids) > self._room and data.task == "translation"):
            return split_line(line, self._vocabulary, self._room, data.source)
        return [ids] if len(ids) > 1 else []

    def _request(self, source: list[int], forced: list[int]) -> Request:
        """A translation is about as long as its source, and an answer as any in training."""
        data, decode = self._config.data, self._config.decode
        length = data.max_length if data.task == "prompt" else len(source)
        limit = self._asked.max_length or min(
            len(forced) + length + decode.extra_length, self._longest
        )
        seed = self._seed(source) if self._asked.sampling else 0
        cap = length + decode.penalty_cap if decode.penalty_cap else 0
        return Request(source, limit, seed, forced, cap)

    def _seed(self, source: list[int]) -> int:
        """From the text and how often it has come: neighbours change nothing; repeats differ."""
        text = hashlib.sha256(repr(source).encode()).digest()[:8]
        self._seen[text] += 1
        draw = f"{self._asked.seed} {self._seen[text]}"
        return int.from_bytes(hashlib.sha256(text + draw.encode()).digest()[:4])

    def _candidate(self, found: Hypothesis) -> Candidate:
        text = self._vocabulary.decode(found.tokens)
        return Candidate(text, found.score, found.log_probability, found.tokens)

    def _join(self, parts: list[list[Candidate]], number: int) -> list[Candidate]:
        if any(part[0].ids[-1:] != [self._vocabulary.end_id] for part in parts):
            log.warning("Line %d: the translation stopped at the length limit.", number)
        if parts and self._asked.sampling and not self._asked.mbr:  # Samples stay as drawn.
            return [*map(joined, zip(*parts, strict=True))]
        return parts[0] if len(parts) == 1 else best_joined(parts, self._asked.nbest)

"""The study of Voita et al. 2019 over a corpus: what each head does, and how much it matters."""

import itertools
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from t2017.analysis import importance, reading
from t2017.analysis.ablation import ablate
from t2017.analysis.frequencies import Frequencies, count_text, count_training_text
from t2017.analysis.parses import read_parses
from t2017.analysis.report import HeadReport
from t2017.analysis.roles import FEWEST, relation_names
from t2017.analysis.tally import Tally
from t2017.analysis.words import encode_words
from t2017.config import RELEVANCE_STEPS
from t2017.data.text import as_lines
from t2017.decoding.forcing import CHUNK_PAIRS, TokenPair, encoded_chunks, packed, paired
from t2017.decoding.translator import Translator
from t2017.errors import UserError
from t2017.files import AnyPath
from t2017.head_names import KINDS
from t2017.progress import track


def study_heads(
    translator: Translator,
    sources: Iterable[str],
    targets: Iterable[str] | None = None,
    parses: AnyPath | None = None,
    frequencies: Iterable[str] | None = None,
    ablation: bool = False,
    relevance_steps: int = RELEVANCE_STEPS,
    **options: Any,
) -> HeadReport:
    """Measure every head. Without `targets`, the model's own translations are used.

    `parses` is a CoNLL-U file, and `frequencies` is source text to count tokens in. `options` are
    the translator's. `sources` and `targets` are read several times, so an iterator is stored.
    """
    sources, targets = _reusable(sources), targets if targets is None else _reusable(targets)
    translator = reading.exact(translator)
    study = _Study(translator, sources, targets, options)
    if parses:  # Its faults are found before any long work.
        sum(1 for _ in read_parses(Path(parses)))
    counts = _count(translator, frequencies, sources)

    config = translator.config.model
    tallies = [
        Tally(kind, heads, translator.vocabulary, counts)
        for kind in KINDS
        if (heads := config.all_heads([kind]))
    ]
    if not tallies:
        raise UserError("The model has no heads left to study.")
    study.count_pairs(tallies, relevance_steps)
    study.note_rarity(tallies, counts)
    baselines = study.count_parses(tallies[0], Path(parses) if parses else None)
    rows = [tally.row(i) for tally in tallies for i in range(len(tally.heads))]
    if ablation:
        changes, signature = ablate(translator, sources, targets, **options)
        rows = [row | {"ablation": change} for row, change in zip(rows, changes, strict=True)]
        study.notes.append(f"Each head was masked alone. BLEU is {signature}.")
    examples = [tally.examples(i) for tally in tallies for i in range(len(tally.heads))]
    return HeadReport(rows, examples, baselines, study.notes, config.heads)


def _count(
    translator: Translator, text: Iterable[str] | None, sources: Iterable[str]
) -> Frequencies:
    vocabulary = translator.vocabulary
    if text is not None:
        return count_text(_reusable(text), vocabulary, "the text given for them")
    origin = "these sources, for want of the training text"
    return count_training_text(translator.members[0].run, vocabulary) or count_text(
        sources, vocabulary, origin
    )


def _reusable(lines: Iterable[str]) -> Iterable[str]:
    return list(lines) if isinstance(lines, Iterator) else as_lines(lines)


class _Study:
    """The passes over the text, and what a reader should know about them."""

    def __init__(
        self,
        translator: Translator,
        sources: Iterable[str],
        targets: Iterable[str] | None,
        options: dict[str, Any],
    ) -> None:
        self.translator, self.sources, self.targets = translator, sources, targets
        self.options, self.variables = options, translator.variables(**options)
        self.prefix, self.most = translator.prefix(**options), reading.longest(translator)
        self.size = sum(map(len, self._chunks()))
        unfit = f"a side that is blank or has over {self.most} tokens"
        if not self.size:
            raise UserError(f"There is no sentence to study: every line has {unfit}.")
        whose = "the model's own translations" if targets is None else "the given translations"
        self.notes = [f"{self.size:,} sentences, with {whose}."]
        if skipped := sum(1 for _ in sources) - self.size:
            self.notes[0] += f" {skipped:,} more are left out, for {unfit}."

    def count_pairs(self, tallies: list[Tally], relevance_steps: int) -> None:
        model, rng = self.translator.model, np.random.default_rng(0)
        each, used, steps_in_all = max(1, math.ceil(relevance_steps / self.size)), 0, 0
        batches = (
            (pairs, *batch)
            for pairs in self._translated()
            for batch in packed(pairs, self.variables)
        )
        for pairs, batch, spans in track(batches, self.size, "Measuring", lambda x: len(x[2])):
            measured = importance.measure(model, self.variables, batch)
            relevance = [
                importance.relevance(model, self.translator.params, batch, measured, steps)
                for steps in importance.chosen_steps(batch, spans, each, rng)
            ]
            for tally in tallies:
                maps = np.asarray(measured.attention[tally.kind])
                for pair, row, source, target in spans:
                    queries = source if tally.kind == "encoder" else target
                    keys = target if tally.kind == "decoder" else source
                    tally.add_pair(maps[row, :, queries, keys], pairs[pair], len(self.prefix))
            for tally in tallies:  # The device has had time for these.
                tally.importance += np.asarray(measured.importance[tally.kind])
                tally.relevance += sum(np.asarray(shares[tally.kind]) for shares in relevance)
            lengths = [len(pairs[span.pair][1]) for span in spans]
            used, steps_in_all = (
                used + sum(min(each, n) for n in lengths),
                steps_in_all + sum(lengths),
            )
        sample = "all" if used == steps_in_all else f"a random {used:,} of the"
        self.notes.append(f"Relevance is the mean over {sample} {steps_in_all:,} decoding steps.")

    def note_rarity(self, tallies: list[Tally], frequencies: Frequencies) -> None:
        count = max(tally.rarity.sentences for tally in tallies)
        self.notes.append(
            f"Token frequencies come from {frequencies.origin}. {count:,} sentences have a token "
            f"outside the {frequencies.frequent} commonest"
            + ("." if count >= FEWEST else ", too few to look for a rare-word head.")
        )

    def count_parses(self, tally: Tally, path: Path | None) -> dict[str, dict[str, float]]:
        """The study looks for syntax in the encoder alone. Gives the baselines."""
        if not path or tally.kind != "encoder":
            cause = "the encoder has no heads" if path else "no parses were given"
            self.notes.append(f"Syntactic roles are left out: {cause}.")
            return {}
        vocabulary, start = self.translator.vocabulary, len(self.prefix)
        count, used = 0, 0
        for chunk in itertools.batched(read_parses(path), CHUNK_PAIRS):
            fitting = [
                (parse, owners, self.prefix + ids + [vocabulary.end_id])
                for parse in chunk
                if len(parse.words) < self.most
                for ids, owners in [encode_words(vocabulary, parse.words)]
                if 0 < len(ids) < self.most - start
            ]
            for batch, spans in packed(
                [(ids, [vocabulary.end_id]) for *_, ids in fitting], self.variables
            ):
                maps = np.asarray(
                    reading.attention(self.translator.model, self.variables, batch, "encoder")
                )
                for pair, row, source, _ in spans:
                    words = slice(source.start + start, source.stop - 1)
                    tally.add_parse(maps[row, :, words, words], *fitting[pair][:2])
            count, used = count + len(chunk), used + len(fitting)
        baselines = tally.syntax.baselines()
        note = f"Syntactic roles of encoder heads come from {used:,} parses in {path.name}."
        if used < count:
            note += f" {count - used:,} more are empty or too long."
        if scarce := [name for name in relation_names() if name not in baselines]:
            note += f" Left out, with under {FEWEST} cases: {', '.join(scarce)}."
        self.notes.append(note)
        return {
            name: {"offset": offset, "accuracy": accuracy, "cases": tally.syntax.cases[name]}
            for name, (offset, accuracy) in baselines.items()
        }

    def _chunks(self) -> Iterator[list[TokenPair]]:
        """Less the blank and the long. Without targets, each is the end token alone."""
        own = self.targets is None
        pairs = paired(self.sources, ("" for _ in self.sources) if own else self.targets or [])
        for chunk in encoded_chunks(pairs, self.translator.vocabulary, self.prefix, math.inf):
            yield [
                (x, y)
                for x, y in chunk
                if len(self.prefix) + 1 < len(x) <= self.most and (own or 1 < len(y) <= self.most)
            ]

    def _translated(self) -> Iterator[list[TokenPair]]:
        for pairs in self._chunks():
            if self.targets is None:
                sources = [source for source, _ in pairs]
                found = self.translator.search(sources, **self.options)
                pairs = [(x, y.ids[: self.most]) for x, y in zip(sources, found, strict=True)]
            yield pairs

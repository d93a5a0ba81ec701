"""Everything that training needs from the data, with each fault found before any long work."""

import logging
from dataclasses import dataclass, replace
from typing import Any

from t2017.config import Config
from t2017.data.cache import TokenCache, cached_tokens, cached_vocabulary, given_vocabulary
from t2017.data.imported_vocabulary import vocabulary_from
from t2017.data.packing import EncodedPairs, Rows, pack, round_up
from t2017.data.splits import check_files_exist, find_corpus
from t2017.data.text import Pair
from t2017.data.vocabulary import Vocabulary
from t2017.errors import UserError
from t2017.parallel import hosts
from t2017.runs.directory import DataFacts, Run
from t2017.runs.encodings import sampled_tokens
from t2017.runs.resuming import check_data
from t2017.trained import TrainedModel

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingData:
    vocabulary: Vocabulary
    tokens: TokenCache
    valid_pairs: list[Pair]
    valid_rows: Rows
    facts: DataFacts


def prepare_on_all_hosts(config: Config, run: Run, initial: TrainedModel | None) -> TrainingData:
    """The leader goes first. The others use its vocabulary and, if they share it, its cache."""
    own: TrainingData

    def lead() -> dict[str, str]:
        nonlocal own
        own = prepare_data(config, run, initial.vocabulary if initial else None)
        return {name: content.hex() for name, content in own.vocabulary.files.items()}

    def follow() -> dict[str, Any]:
        nonlocal own
        if not hosts.is_leader():
            files = {name: bytes.fromhex(text) for name, text in sent.items()}
            own = prepare_data(config, run, vocabulary_from(files, "The vocabulary"))
        return vars(own.facts)

    sent = hosts.on_leader(lead)
    first, *others = hosts.gather(follow)
    if any(facts != first for facts in others):
        raise UserError("The hosts see different text in data.train or data.valid. Copy it again.")
    # A fine-tuned model still knows the lengths that it was first trained on.
    before = run.description()[1] if run.exists() else initial or own.facts
    longest = max(own.facts.longest_source, before.longest_source)
    return replace(own, facts=replace(own.facts, longest_source=longest))


def prepare_data(config: Config, run: Run, vocabulary: Vocabulary | None = None) -> TrainingData:
    data = config.data
    check_files_exist(data, "test")
    train = find_corpus(data, "train")
    valid = find_corpus(data, "valid")
    valid_pairs = list(valid)
    if config.train.patience and not valid_pairs:
        raise UserError("train.patience counts validations. Set data.valid.")
    check_data(run, train=train.digest, valid=valid.digest)
    if run.exists():
        if vocabulary and vocabulary.digest != run.description()[1].vocab_digest:
            raise UserError(
                f"init_from has changed since {run.name} began. Give another --workdir."
            )
        vocabulary = run.vocabulary()
        if data.vocab:
            check_data(run, vocab=given_vocabulary(data).digest)
    vocabulary = vocabulary or cached_vocabulary(train, data)
    if config.train.both_directions and (data.prefix or len(vocabulary.files) > 1):
        raise UserError(
            "train.both_directions swaps the two sides' tokens, so it takes neither data.prefix "
            "nor an imported vocabulary."
        )
    encoded = _encode_validation(valid_pairs, vocabulary, config)
    tokens = cached_tokens(train, vocabulary, data)
    log.info("%s", tokens.report)
    length = max(tokens.report.row_length, round_up(int(encoded.lengths.max(initial=0))))
    facts = DataFacts(train.digest, valid.digest, vocabulary.digest, tokens.report.longest_source)
    valid_rows = pack(encoded, length, vocabulary.end_id)
    if data.subword_dropout:
        tokens = sampled_tokens(run, train, vocabulary, data)
    return TrainingData(vocabulary, tokens, valid_pairs, valid_rows, facts)


def _encode_validation(pairs: list[Pair], vocabulary: Vocabulary, config: Config) -> EncodedPairs:
    """Every pair counts in validation: one that the model cannot take is refused, not dropped."""
    encoded = EncodedPairs.of(
        vocabulary.encode_pairs([side for pair in pairs for side in pair], config.data.prefix)
    )
    lengths = encoded.lengths.max(axis=1)
    if lengths.max(initial=0) > (most := config.model.longest_sentence):
        raise UserError(
            f"Line {lengths.argmax() + 1} of data.valid has {lengths.max():,} tokens, and the "
            f"model takes at most {most:,}. Split or remove that pair."
        )
    return encoded

import collections
import json
import random

import numpy as np
import pytest

from t2017.config import Config, DataConfig, TrainConfig
from t2017.data.batches import Batches
from t2017.data.cache import cached_tokens, cached_vocabulary
from t2017.data.hold_out import choose_held_out
from t2017.data.splits import find_corpus
from t2017.data.text import read_lines
from t2017.errors import UserError
from tests.data.test_batches import unpack
from tests.data.test_formats import WRITERS
from tests.support import assert_same_run, train_argv, write_pairs


def test_no_held_out_source_is_trained_on_and_nothing_else_is_lost(tmp_path):
    pairs = [(f"{word} {i}", f"{word} {i}!") for i in range(200) for word in ("Dog", "dog ")]
    data = DataConfig(train=write_pairs(tmp_path / "a", *zip(*pairs, strict=True)))
    train, valid = (list(find_corpus(data, split)) for split in ("train", "valid"))
    numbers = [{source.split()[1] for source, _ in split} for split in (train, valid)]
    assert (len(train), len(valid), len(numbers[0] | numbers[1])) == (380, 10, 200)


def test_the_choice_does_not_depend_on_the_order():
    pairs = [(f"source {i % 900}", f"target {i}") for i in range(2000)]
    chosen = choose_held_out(pairs, 7)
    random.Random(0).shuffle(pairs)
    assert len(chosen) == 7 and choose_held_out(pairs, 7) == chosen


def test_one_file_in_any_form_gives_one_run_that_says_what_it_held_out(cli, small, tmp_path):
    sides = (read_lines(tmp_path / f"{small['data.train']}.{x}") for x in ("en", "de"))
    pairs, fields = list(zip(*sides, strict=True)), {"data.valid": "", "train.steps": 3}
    _, _, err = cli(*train_argv(tmp_path / "lines", small | fields))
    assert "pairs are held out for validation" in err and "Validation at step 3" in err
    (path := tmp_path / "g.tmx").write_text(WRITERS[path.name](pairs))
    cli(*train_argv(tmp_path / "tmx", small | fields | {"data.train": path}))
    assert_same_run(tmp_path / "tmx", tmp_path / "lines")
    assert json.loads(cli("evaluate", tmp_path / "tmx", "--split=valid", "--json")[1])["sentences"]


def test_corpora_mix_by_weight_and_each_is_gone_through_whole(corpus, tmp_path):
    few = write_pairs(tmp_path / "a", [f"# {i}" for i in range(60)], ["#"] * 60)
    data = DataConfig(train=f"{corpus}/train,{few}", weights="1,3", vocab_size=400, hold_out=0)
    pairs = find_corpus(data, "train")
    vocabulary = cached_vocabulary(pairs, data)
    tokens = cached_tokens(pairs, vocabulary, data)
    batches = Batches(tokens, Config(data=data, train=TrainConfig(batch_tokens=1)))
    steps = range(1, 4 * tokens.report.part_rows[0] + 1)
    rows = [[vocabulary.decode(x) for x, _ in unpack(batches(i, np.arange(1)))] for i in steps]
    assert [row[0].startswith("#") for row in rows[:40]].count(True) == 30
    seen = collections.Counter(source for row in rows for source in row)
    assert {x: n for x, n in seen.items() if x[0] != "#"} == collections.Counter(
        read_lines(corpus / "train.en")
    )
    assert np.ptp([seen[f"# {i}"] for i in range(60)]) <= 1


@pytest.mark.parametrize("weights", ["1", "1,0", "1,x", "1,inf"])
def test_wrong_weights_are_refused(weights):
    with pytest.raises(UserError, match=r"data\.weights"):
        find_corpus(DataConfig(train="a,b", weights=weights), "train")

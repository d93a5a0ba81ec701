import pytest

from t2017.data.sizing import choose, sized
from t2017.data.splits import find_corpus
from t2017.data.vocabulary import learn_vocabulary
from t2017.presets import load_config
from t2017.runs.directory import Run
from tests.support import DATA, SMALL, needs_data, train_argv, write_pairs


@needs_data
def test_more_text_gets_more_pieces_more_steps_and_less_dropout():
    names = ["multi30k/val", "multi30k/train", "tatoeba/deu.txt.gz"]
    chosen = [choose(load_config("tiny", {"data.train": str(DATA / x)})) for x in names]
    pieces, steps, dropout = zip(*(x.values() for x in chosen), strict=True)
    assert pieces[0] < pieces[1] < pieces[2] and steps[0] < steps[1] < steps[2]
    assert dropout[0] > dropout[1] >= dropout[2]


@pytest.mark.parametrize(
    ("english", "german"),
    [
        (["A dog."], ["Ein Hund."]),
        (["1 2 3"] * 50, ["4 5 6"] * 50),
        (["a cat"] * 3000, [chr(0x4E00 + i) + chr(0x4E01 + i) for i in range(3000)]),
    ],
)
def test_the_chosen_vocabulary_can_be_learnt(tmp_path, english, german):
    prefix = write_pairs(tmp_path / "a", english, german)
    data = sized(load_config("tiny", {"data.train": prefix})).data
    assert learn_vocabulary(find_corpus(data, "train"), data.vocab_size).size == data.vocab_size


def test_a_run_says_what_it_chose_and_resumes_with_that(cli, corpus, tmp_path):
    fields = {**SMALL, "data.train": corpus / "train", "train.steps": 2, "data.hold_out": 0}
    del fields["data.vocab_size"]
    status, _, err = cli(*train_argv(tmp_path, fields, "tiny"))
    config = Run(tmp_path).description()[0]
    assert status == 0
    assert f"chose data.vocab_size={config.data.vocab_size}, model.dropout=0.0." in err
    del fields["train.steps"]
    assert "has finished its 2 steps" in cli(*train_argv(tmp_path, fields, "tiny"))[2]

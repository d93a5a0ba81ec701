import dataclasses
import io
import sys

import numpy as np
import pytest

import t2017
from t2017.decoding.batching import Hypothesis, Searcher
from t2017.decoding.conversation import Conversation
from t2017.decoding.planning import Request
from t2017.decoding.search import Rules, Sampling
from t2017.decoding.translator import Translator
from t2017.runs.loading import load_model
from tests.decoding.test_search import CONFIG, END, START, forced
from tests.model.test_transformer import MODEL
from tests.support import random_model, random_params

LINES = [f"The dog sees {n} cats." for n in range(20)]


@pytest.fixture(scope="module")
def random_translator(unbroken):
    return Translator(random_model(load_model(str(unbroken)).vocabulary))


@pytest.fixture
def requests_of(random_translator, monkeypatch):
    """What the translator asks the search for."""

    def requests_of(*args, **options):
        asked = []
        monkeypatch.setattr(
            Searcher,
            "__call__",
            lambda _, r, *__: asked.extend(r) or [[Hypothesis([END], 0, 0)]] * len(r),
        )
        random_translator.translate(*args, **options)
        return asked

    return requests_of


@pytest.mark.parametrize("sampling", [(1, 0, 1), (0.5, 0, 1), (1, 3, 1), (1, 0, 0.6), (2, 6, 0.8)])
def test_samples_follow_the_filtered_distribution(sampling):
    model, (temperature, top_k, top_p) = MODEL.clone(config=CONFIG), sampling
    params, source, count = random_params(model), [5, 6, END], 4000
    weights = np.exp(forced(model, params, source, [[0]])[0, 0] / temperature)
    weights[: END + 1] = 0
    order = np.argsort(-weights)[: top_k or None]
    shares = weights[order] / weights[order].sum()
    order = order[: np.searchsorted(shares.cumsum(), top_p) + 1]
    expected = np.zeros(20)
    expected[order] = weights[order] / weights[order].sum()

    rules = Rules(1, END, (0, 1, START), Sampling(*sampling))
    found = Searcher(model, params)(
        [Request(source, 1, seed) for seed in range(count)], rules, 0, {}
    )
    seen = np.bincount([x.tokens[0] for [x] in found], minlength=20) / count
    np.testing.assert_allclose(seen, expected, atol=0.025)
    assert not seen[expected == 0].any()


def test_a_sample_follows_from_the_seed_whatever_the_batch(random_translator):
    def sample(lines, **options):
        return random_translator.translate(lines, temperature=1, max_length=8, **options)

    together = sample(LINES)
    assert sample(LINES[::-1]) == together[::-1] and sample(LINES[7:8]) == together[7:8]
    assert not set(sample(LINES, seed=1)) & set(together)
    first, again = sample([LINES[0]] * 2)
    assert first == together[0] != again
    assert sample(LINES, top_k=1) == random_translator.translate(LINES, beam=1, max_length=8)


def test_a_prompt_stays_whole_and_its_answer_may_be_long(requests_of):
    line = " ".join(LINES)
    [whole] = requests_of([line], task="prompt")
    assert len(whole.source) > 200 and len(requests_of([line])) == 20
    assert len(requests_of([line], task="prompt", prefix="translate English to German:")) == 1
    [short], [translation] = requests_of(["Why?"], task="prompt"), requests_of(["Why?"])
    assert (short.limit, translation.limit) == (306, len(short.source) + 50)
    with pytest.raises(t2017.UserError, match=r"Line 2 has .* tokens"):
        requests_of(["Why?", line * 30], task="prompt")


def test_the_prefix_goes_before_every_part_and_no_blank_line(requests_of, random_translator):
    requests = requests_of(["", " ".join(LINES[:5])], prefix="say: ")
    assert [random_translator.vocabulary.decode(r.source) for r in requests] == [
        f"say: {x}" for x in LINES[:5]
    ]


@pytest.mark.parametrize(
    "options",
    [{"top_p": 0}, {"top_k": 1.5}, {"temperature": -1}, {"top_k": 5, "beam": 4}, {"task": "x"}],
)
def test_wrong_options_are_refused(random_translator, options):
    with pytest.raises(t2017.UserError):
        random_translator.translate(["A dog."], **options)


def test_a_conversation_keeps_the_latest_turns_that_fit(unbroken):
    trained = dataclasses.replace(load_model(str(unbroken)), longest_source=110)
    conversation = Conversation(Translator(trained))
    assert conversation.prompt("Hello") == "Hello"
    conversation.history = [(f"q{i}", f"a{i}") for i in range(9)]
    prompt = conversation.prompt("Hello")
    kept = prompt.count("User:") - 1
    turns = [f"User: q{i} Assistant: a{i} " for i in range(9)]
    assert 1 < kept < 9 and prompt == "".join(turns[-kept:]) + "User: Hello Assistant:"
    fits, one_more = map(len, trained.vocabulary.encode([prompt, turns[-kept - 1] + prompt]))
    assert fits <= 110 < one_more


def test_chat_answers_each_line_and_forgets_on_request(cli, trained, monkeypatch):
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BytesIO(b"A dog sleeps.\n\n/reset\nA cat sings.\n"))
    )
    assert cli("chat", trained)[:2] == (0, "Ein Hund schläft.\n\nEine Katze singt.\n")

import dataclasses
import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from t2017 import compiled
from t2017.config import ModelConfig
from t2017.decoding import batching, pool
from t2017.decoding.batching import Searcher
from t2017.decoding.planning import ACCELERATOR, CPU, Job, Request, Sizes, plan
from t2017.decoding.search import Rules
from t2017.model.ensemble import Ensemble
from t2017.model.transformer import Transformer
from tests.support import T5_LIKE, random_params

START, END, WIDTH = 2, 3, 64
CONFIG = ModelConfig(d_model=16, d_ff=24, heads=2, encoder_layers=1, decoder_layers=2)
FEW, MANY = Transformer(CONFIG, 6, START), Transformer(CONFIG, 300, START)
OTHER = Transformer(ModelConfig(8, 8, 1, encoder_layers=1, decoder_layers=1, **T5_LIKE), 6, START)


def search_all(model, params, requests, beam, alpha=0.6, **rules):
    return Searcher(model, params)(requests, Rules(beam, END, (0, 1, START), **rules), alpha, {})


def search(*args, **kwargs):
    return [found[0] for found in search_all(*args, **kwargs)]


@functools.partial(jax.jit, static_argnums=0)
def _forward(model, params, *inputs):
    return jax.nn.log_softmax(model.apply({"params": params}, *inputs))


def forced(model, params, source, targets):
    """Log-probabilities at every position of each target, with no cache."""

    def padded(rows):
        return jnp.array([[*row, *[0] * (WIDTH - len(row))] for row in rows])

    sides = [source] * len(targets), targets
    inputs = [x for side in sides for x in (padded(side), padded([[1] * len(row) for row in side]))]
    return np.array(_forward(model, params, *inputs))


def scores(model, params, source, targets, alpha=0.6):
    return [
        table[range(len(target)), target].sum() / ((5 + len(target)) / 6) ** alpha
        for target, table in zip(targets, forced(model, params, source, targets), strict=True)
    ]


def plain_beam_search(model, params, request, beam, alpha=0.6):
    """The textbook's, with lists, run to the limit without stopping early."""
    live, ended = [(0.0, [])], []
    for step in range(request.limit):
        prefixes = [[*tokens, 0] for _, tokens in live]
        tables = forced(model, params, request.source, (prefixes * beam)[:beam])
        candidates = [
            (so_far + table[step, token], [*tokens, token])
            for (so_far, tokens), table in zip(live, tables, strict=False)
            for token in range(END + (step == 0), model.vocab_size)
        ]
        best = sorted(candidates, reverse=True)[: 2 * beam if beam > 1 else 1]
        ended += [c for c in best if c[1][-1] == END or step + 1 == request.limit]
        if not (live := [c for c in best if c[1][-1] != END][:beam]):
            break
    return max(ended, key=lambda c: c[0] / ((5 + len(c[1])) / 6) ** alpha)[1]


def every_output(limit):
    """All that FEW can write."""
    words = [list(w) for n in range(1, limit + 1) for w in itertools.product([4, 5], repeat=n)]
    return [w if len(w) == limit else [*w, END] for w in words]


def random_requests(count, vocab, extra, longest=12):
    rng = np.random.default_rng(0)
    lengths = rng.integers(1, longest, count)
    return [Request([*rng.integers(4, vocab, n).tolist(), END], int(n) + extra) for n in lengths]


def ending_sometimes(model, seed):
    """Random weights under which the end token is often, but not always, among the likeliest."""
    params = random_params(model, seed)
    bias = params["decoder_1"]["around_feed_forward"]["norm"]["bias"]
    return params | {"embedding": params["embedding"].at[END].add(2.5 * bias / (bias @ bias))}


@pytest.mark.parametrize("alpha", [0.0, 0.6, 2.0])
@pytest.mark.parametrize("seed", range(4))
def test_a_wide_beam_matches_exhaustive_search(seed, alpha):
    params, source, limit = random_params(FEW, seed), [4, 5, 5, END], 5
    everything = every_output(limit)
    expected = scores(FEW, params, source, everything, alpha)
    [found] = search(FEW, params, [Request(source, limit)], beam=32, alpha=alpha)
    assert found.tokens == everything[np.argmax(expected)]
    assert found.score == pytest.approx(max(expected), abs=1e-4)


@pytest.mark.parametrize("horizon", [0, 5])
def test_a_capped_penalty_matches_exhaustive_search_and_stops_paying_for_length(horizon):
    source, limit, alpha, caps = [4, 5, 5, END], 5, 6.0, [1, 3, 9]
    everything = every_output(limit)
    params, requests = random_params(FEW), [Request(source, limit, cap=cap) for cap in caps]
    totals = np.array(scores(FEW, params, source, everything, alpha=0))
    found = search(FEW, params, requests, 32, alpha, horizon=horizon)
    for cap, best in zip(caps, found, strict=True):
        expected = totals / [((5 + min(len(w), cap)) / 6) ** alpha for w in everything]
        assert best.tokens == everything[expected.argmax()]
        assert best.score == pytest.approx(expected.max(), abs=1e-4)
        assert best.log_probability == pytest.approx(totals[expected.argmax()], abs=1e-4)
    assert len(found[0].tokens) < len(found[-1].tokens) == limit


def repeats(tokens, n):
    runs = [tuple(tokens[i : i + n]) for i in range(len(tokens) - n + 1)]
    return len(set(runs)) < len(runs)


@pytest.mark.parametrize(
    ("ensemble", "no_repeat", "start"),
    [(False, 0, []), (False, 1, []), (False, 2, []), (False, 3, [5, 4]), (True, 0, [4])],
)
def test_the_n_best_match_exhaustive_search_under_every_option(ensemble, no_repeat, start):
    source, limit, rules = [4, 5, 5, END], 5, {"no_repeat": no_repeat, "forcing": bool(start)}
    everything = [w for w in every_output(limit) if w[: len(start)] == start]
    everything = [w for w in everything if not (no_repeat and repeats(w, no_repeat))]
    for seed in range(3):
        members = [(FEW, random_params(FEW, seed)), (OTHER, random_params(OTHER))][: 1 + ensemble]
        tables = np.log(np.mean([np.exp(forced(*x, source, everything)) for x in members], axis=0))
        totals = np.array(
            [t[range(len(w)), w].sum() for t, w in zip(tables, everything, strict=True)]
        )
        expected = totals / ((5 + np.array([*map(len, everything)])) / 6) ** 0.6
        best = np.argsort(-expected)[:6]
        named = {f"members_{i}": params for i, (_, params) in enumerate(members)}
        model = (Ensemble((FEW, OTHER)), named) if ensemble else members[0]
        [found] = search_all(*model, [Request(source, limit, 0, start)], 32, nbest=6, **rules)
        assert [x.tokens for x in found] == [everything[i] for i in best]
        np.testing.assert_allclose([x.score for x in found], expected[best], atol=1e-4)
        np.testing.assert_allclose([x.log_probability for x in found], totals[best], atol=1e-4)


@pytest.mark.parametrize("beam", [1, 2, 4])
def test_matches_a_plain_search_that_has_no_cache_and_never_stops_early(beam):
    params, requests = ending_sometimes(MANY, 1), random_requests(8, 300, extra=4)
    found = search(MANY, params, requests, beam)
    assert [h.tokens for h in found] == [plain_beam_search(MANY, params, r, beam) for r in requests]


SOURCES = st.lists(st.integers(4, 299), min_size=1, max_size=20).map(lambda ids: [*ids, END])


@settings(max_examples=10)
@given(
    st.lists(
        st.tuples(SOURCES, st.integers(1, 12)).map(lambda x: Request(*x)), min_size=2, max_size=4
    ),
    st.integers(0, 99),
    st.floats(0, 2.5),
)
def test_any_search_finds_what_the_plain_one_does(requests, seed, alpha):
    params = ending_sometimes(MANY, seed)
    for request, found in zip(requests, search(MANY, params, requests, 4, alpha), strict=True):
        plain = plain_beam_search(MANY, params, request, 4, alpha)
        own, best = scores(MANY, params, request.source, [found.tokens, plain], alpha)
        assert [found.score, own] == pytest.approx([best] * 2, abs=1e-3)


def test_scores_are_teacher_forced_and_the_same_alone_or_in_a_batch():
    params, requests = ending_sometimes(MANY, 2), random_requests(40, 300, extra=3, longest=30)
    together = search(MANY, params, requests, beam=4)
    for request, hypothesis in zip(requests, together, strict=True):
        [alone] = search(MANY, params, [request], beam=4)
        [expected] = scores(MANY, params, request.source, [hypothesis.tokens])
        assert alone.tokens == hypothesis.tokens
        assert [alone.score, hypothesis.score] == pytest.approx([expected] * 2, abs=1e-3)


@pytest.mark.parametrize("beam", [1, 4])
def test_output_with_no_end_runs_to_its_own_limit_without_special_ids(beam):
    params, requests = random_params(MANY), random_requests(8, 300, extra=50)
    bias = params["decoder_1"]["around_feed_forward"]["norm"]["bias"]
    pull = jnp.array([20.0, 20, 20, -40])[:, None] * bias / (bias @ bias)
    params["embedding"] = params["embedding"].at[:4].set(pull)
    for request, found in zip(requests, search(MANY, params, requests, beam), strict=True):
        assert len(found.tokens) == request.limit
        assert min(found.tokens) > END


@pytest.mark.parametrize("model", [MANY, OTHER.clone(vocab_size=300)], ids=["paper", "t5"])
def test_a_search_that_outgrows_its_cache_moves_on_and_finds_the_same(model, monkeypatch):
    params, requests = random_params(model), random_requests(20, 300, extra=10)
    monkeypatch.setattr(batching, "plan", lambda *_: [Job([*range(20)], Sizes(4, 16, 24, 96))])
    expected = search(model, params, requests, 4)
    monkeypatch.setattr(
        batching, "plan", lambda *_: [Job([*range(20)], Sizes(16, 16, 24, 11, True))]
    )
    found = search(model, params, requests, 4)
    assert [h.tokens for h in found] == [h.tokens for h in expected]
    assert [h.score for h in found] == pytest.approx([h.score for h in expected], abs=1e-4)


def test_a_second_start_traces_nothing_and_a_damaged_program_is_replaced(tmp_path, monkeypatch):
    monkeypatch.setenv("T2017_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(compiled, "_edited", lambda: False)
    params, requests, results = random_params(FEW), [Request([4, 5, END], 7)], []
    for start in ("first", "damaged", "one damaged", "second"):
        compiled._entry.cache_clear()
        if "damaged" in start:  # The largest is then traced on what the others return.
            paths = sorted((tmp_path / "compiled/whole").iterdir(), key=lambda x: x.stat().st_size)
            for path in paths[-1:] if "one" in start else paths:
                path.write_bytes(path.read_bytes()[:100])
        if start == "second":
            monkeypatch.setattr(Transformer, "apply", None)
        results.append(search(FEW, params, requests, 3))
    assert results == results[:1] * 4


def test_nothing_is_stored_under_source_that_has_changed_since_the_start(tmp_path, monkeypatch):
    monkeypatch.setenv("T2017_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(compiled, "SOURCE", tmp_path)
    (tmp_path / "edited.py").touch()
    assert compiled.Storable(jnp.negative).stored(jnp.ones(()))(jnp.ones(())) == -1
    assert not (tmp_path / "compiled/whole").exists()


def test_rows_are_used_again_at_the_end_of_a_learned_position_table():
    model = MANY.clone(config=dataclasses.replace(CONFIG, positions="learned", max_positions=40))
    params = random_params(model)
    requests = [
        Request(r.source, 40 - 7 * (i % 3)) for i, r in enumerate(random_requests(70, 300, 0))
    ]
    for request, found in list(zip(requests, search(model, params, requests, 4), strict=True))[::5]:
        table = dict(params, positions=jnp.pad(params["positions"], ((0, WIDTH - 40), (0, 0))))
        longer = model.clone(config=dataclasses.replace(model.config, max_positions=WIDTH))
        [expected] = scores(longer, table, request.source, [found.tokens])
        assert found.score == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(("hardware", "streams", "most"), [(CPU, 2, 40), (ACCELERATOR, 1, 9)])
def test_few_shapes_serve_any_input(hardware, streams, most):
    shapes = set()
    for count in range(1, 3000, 97):
        requests = random_requests(count, 9, 50, 120)
        jobs = list(plan(requests, beam=4, streams=streams, hardware=hardware, parameters=6e7))
        assert sorted(i for job in jobs for i in job.requests) == [*range(count)]
        assert all(len(requests[i].source) <= job.first.width for job in jobs for i in job.requests)
        shapes |= {job.first for job in jobs}
    assert len(shapes) <= most


def test_the_sources_keys_and_values_are_projected_once():
    """A search runs as well with those two projections ruined, once the source is encoded."""
    program, params = pool.Program(MANY, Rules(2, END, ()), 1, 7, 5, 10), random_params(MANY)
    sizes = *jnp.array([[7], [5], [5]]), jnp.uint32([0]), jnp.full((1, 5), -1)
    new = pool.encode(program, {"params": params}, jnp.ones((1, 7), int), *sizes)
    ruined = jax.tree.map(lambda x: x, params)
    for layer, name in itertools.product(("decoder_0", "decoder_1"), ("key", "value")):
        ruined[layer]["cross_attention"][name]["kernel"] *= np.nan
    found = [
        pool.advance(
            program,
            p,
            pool.empty_pool(program, p, new),
            new,
            jnp.array([0]),
            jnp.float32(0.6),
            jnp.int32(0),
        )[0].beams.found
        for p in ({"params": params}, {"params": ruined})
    ]
    assert found[0].score == found[1].score > -np.inf

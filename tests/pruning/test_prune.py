import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import t2017
from t2017.analysis import inspect, study_heads
from t2017.head_names import Head
from t2017.model.gates import final_gates
from t2017.pruning import bench
from t2017.pruning.prune import prune
from t2017.runs.directory import Run
from t2017.runs.weights import read_weights
from tests.support import assert_trees_close

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def short_curves(monkeypatch):
    monkeypatch.setattr(bench, "SENTENCES", 40)


def test_gates_leave_the_heads_asked_for(cli, refused, trained, tmp_path):
    command = ("prune", trained, "--keep", 3, "--workdir", tmp_path, "--config.train.steps=200")
    status, out, _ = cli(*command)
    whole, pruned = t2017.load(trained), t2017.load(tmp_path)
    assert status == 0 and len(pruned.config.model.all_heads(["encoder"])) == 3
    before, after = json.loads((tmp_path / "pruning.json").read_text())["models"]
    assert after["parameters"] == before["parameters"] - 5 * (4 * 64 + 3) * 16
    assert after["bleu"] > 90 and f"{after['bleu']:.2f}" in out
    for name in ("embedding", "decoder_0", "decoder_1"):
        assert_trees_close(pruned.params[name], whole.params[name], rtol=0)

    run = Run(tmp_path / "gated")
    gated = jax.device_put(read_weights(run, run.result()["weights"]).params)
    ids = whole.vocabulary.encode(["The dog sees a cat.", "Der Hund sieht eine Katze."])
    inputs = [x for side in ids for x in (jnp.array([side]), jnp.ones((1, len(side)), int))]
    gates = final_gates(jnp.asarray(gated["gates"]), run.description()[0])
    np.testing.assert_allclose(
        pruned.model.apply({"params": pruned.params}, *inputs),
        whole.model.apply({"params": gated}, *inputs, gates),
        atol=1e-4,
    )
    assert (tmp_path / "pruning.png").read_bytes().startswith(b"\x89PNG")
    assert cli("evaluate", tmp_path, "--split", "valid")[0] == 0
    assert "pruned" in refused("export", tmp_path, "--format", "marian", "--output", tmp_path / "m")
    assert "has finished" in cli(*command)[2]
    assert "pruned with overrides" in refused(*command, "--config.seed=1")


def test_importance_keeps_the_heads_that_matter_most_in_their_layer(trained, tmp_path):
    prune(str(trained), tmp_path, 3, heads="all", method="importance")
    whole, pruned = t2017.load(trained), t2017.load(tmp_path)
    lines = [(trained / f"synthetic/valid.{x}").read_text().splitlines() for x in ("en", "de")]
    pairs = [[side[i] for i in np.linspace(0, 199, 40).astype(int)] for side in lines]
    report = study_heads(whole, *pairs)
    scores = np.reshape([row["importance"] for row in report.heads], (6, 4))
    best = np.argsort(-(scores / np.linalg.norm(scores, axis=1, keepdims=True)).ravel())[:3]
    kept = pruned.config.model.all_heads()
    assert kept == [whole.config.model.all_heads()[i] for i in sorted(best)]

    # Half its sub-layers have no head. It is still a MODEL, and its heads keep their names.
    rows = study_heads(pruned, *pairs).heads
    assert [Head(row["kind"], row["layer"], row["head"]) for row in rows] == kept
    seen = inspect(pruned, "A dog sleeps.")
    assert sum(x.any(axis=(2, 3)).sum() for x in seen.attention.values()) == 3 and seen.html()


def test_mistakes_are_refused_before_any_work(refused, trained, tmp_path):
    assert "from 1 to 7" in refused("prune", trained, "--keep", 8, "--workdir", tmp_path / "a")
    assert "other work" in refused("prune", trained, "--keep", 2, "--workdir", trained)
    assert not (tmp_path / "a").exists()

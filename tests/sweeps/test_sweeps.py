import json
import shutil

import pytest

from t2017.errors import UserError
from t2017.model.shapes import count_parameters, parameter_shapes
from t2017.model.transformer import Transformer
from t2017.sweeps.table import format_table, results
from t2017.sweeps.trials import list_trials
from tests.support import snapshot, train_argv


def test_variations_is_table_3_down_to_its_parameter_counts():
    trials = {trial.variant.name: trial for trial in list_trials("variations", {})}
    assert len(trials) == 20
    heads = [(m.heads, m.d_k, m.d_v) for m in (trials[f"A{i}"].config.model for i in range(1, 5))]
    assert heads == [(1, 512, 512), (4, 128, 128), (16, 32, 32), (32, 16, 16)]
    assert trials["big"].config.model == list_trials("big", {}, seeds=[0])[0].config.model
    for name, trial in trials.items():
        # 40,960 rows give every published count but big's.
        if (millions := trial.variant.paper.millions) and name != "big":
            shapes = parameter_shapes(Transformer(trial.config.model, 40_960, 2))
            assert round(count_parameters(shapes) / 1e6) == millions, name


def test_variations_scales_to_another_preset_and_shows_the_papers_figures(tmp_path):
    trials = list_trials("variations", {"train.steps": "10", "model.dropout": 0.1}, base="tiny")
    configs = {trial.variant.name: trial.config for trial in trials}
    assert len(set(configs.values())) == 20
    assert (configs["C5"].model.d_model, configs["big"].train.steps) == (256, 30)
    [line] = [x for x in format_table(results(trials, str(tmp_path))).splitlines() if "| B1" in x]
    assert [cell.strip() for cell in line.split("|")[1:-1]] == [
        "B1",
        "d_k=8",
        "0/1",
        *"----",
        "5.16",
        "25.1",
        "58",
    ]


def test_variations_keeps_the_size_of_groups_of_heads():
    models = {x.variant.name: x.config.model for x in list_trials("variations", {}, base="modern")}
    counts = [(models[x].heads, models[x].kv_heads) for x in ("A1", "A2", "base", "A4", "big")]
    assert counts == [(1, 1), (4, 1), (8, 2), (32, 8), (16, 4)]


def test_a_file_lists_overrides_and_a_grid_multiplies_them(tmp_path):
    file = tmp_path / "mine.py"
    file.write_text(
        "from t2017.configs.tiny import get_config\n"
        "def get_sweep(config):\n"
        "    return [{'data.train': '../a'}, {'model.heads': 2 * config.model.heads}]"
    )
    trials = list_trials(str(file), {}, grid={"model.dropout": ["0", "0.3"]}, seeds=[1, 2])
    assert len(trials) == 8 and not any("/" in trial.folder for trial in trials)
    assert trials[-1].folder == "model.heads=8,model.dropout=0.3,seed=2"
    with pytest.raises(UserError, match="two runs named"):
        list_trials(str(file), {}, seeds=[1, 1])
    with pytest.raises(UserError, match=r"already varies model\.heads"):
        list_trials(str(file), {}, grid={"model.heads": ["1"]})
    with pytest.raises(UserError, match=r"Did you mean model\.dropout"):
        list_trials("tiny", {}, grid={"model.dropuot": ["0"]})


def test_a_sweep_runs_by_index_skips_what_is_done_and_outlives_a_divergence(
    cli, small, tmp_path, monkeypatch
):
    argv = ["sweep", *train_argv(tmp_path, {**small, "train.steps": 3})[1:], "--seeds", 0, 1]
    argv += ["--grid", "optimizer.learning_rate=1e30,0.01"]
    assert len(cli(*argv, "--list")[1].splitlines()) == 4
    with monkeypatch.context() as patch:
        patch.setenv("SLURM_ARRAY_TASK_ID", "2")
        assert cli(*argv)[0] == 0
    [done] = tmp_path.iterdir()
    scores = json.loads((done / "scores.json").read_text())
    del scores["settings"]["penalty_cap"]  # As in scores that are older than a field.
    (done / "scores.json").write_text(json.dumps(scores))
    before = snapshot(done)

    status, table, err = cli(*argv)
    assert status == 1 and "These runs diverged" in err and snapshot(done) == before
    assert "0/2" in table and "2/2" in table and "±" in table and "tok:13a" in table
    entry = json.loads(cli(*argv, "--table", "--json")[1])[2]
    alone = json.loads(cli("evaluate", f"{done}@3", "--split=valid", "--json")[1])
    assert (
        entry["bleu"] == alone["bleu"] and entry["perplexity"] > 1 and entry["parameters"] > 10_000
    )


def test_automatic_sizes_follow_each_corpus_and_a_stored_run_keeps_its_own(
    corpus, unbroken, tmp_path
):
    grid = {"data.train": [f"{corpus}/valid", f"{corpus}/train"]}
    few, many = list_trials("tiny", {}, grid=grid)
    assert few.config.data.vocab_size < many.config.data.vocab_size
    shutil.copytree(unbroken, tmp_path / "base,seed=0")
    base, *_, big = list_trials("variations", {}, "tiny", workdir=str(tmp_path))
    assert (base.config.train.steps, big.config.train.steps) == (24, 72)

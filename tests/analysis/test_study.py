"""`heads`, `inspect`, `align` and `score`, and experiments, on the quickstart's model."""

import json
import re

import jax.numpy as jnp
import numpy as np
import pytest
from jax.tree_util import Partial

import t2017
from t2017.analysis import activations, align, alignment_error, inspect, study_heads
from t2017.analysis.gold import Gold, read_gold
from t2017.decoding.translator import Translator
from t2017.head_names import select_heads
from t2017.runs.loading import load_model

ENGLISH, GERMAN = "The small dog sees a cat.", "Der kleine Hund sieht eine Katze."


@pytest.fixture(scope="module")
def model(trained):
    return t2017.load(trained)


@pytest.fixture(scope="module")
def pairs(trained):
    return [(trained / f"synthetic/test.{x}").read_text().splitlines()[:40] for x in ("en", "de")]


@pytest.fixture
def files(pairs, tmp_path):
    for side, lines in zip(("en", "de"), pairs, strict=True):
        spaced = [" ".join(re.findall(r"\w+|\S", line)) for line in lines]
        (tmp_path / side).write_text("\n".join(spaced) + "\n")
    return "--source", tmp_path / "en", "--target", tmp_path / "de"


def test_the_quickstart_ends_with_a_report(quickstart_run):
    workdir, said = quickstart_run
    assert str(workdir / "heads/report.html") in said and "the training sources" in said
    rows = json.loads((workdir / "heads/heads.json").read_text())["heads"]
    assert [row["kind"] for row in rows] == ["encoder"] * 8 + ["decoder"] * 8 + ["cross"] * 8
    np.testing.assert_allclose(np.reshape([row["relevance"] for row in rows], (6, 4)).sum(1), 1)
    assert all(sum(row["offsets"].values()) == pytest.approx(1) for row in rows)
    assert all(len(row["syntax"]) == 8 for row in rows[:8])


@pytest.mark.parametrize("prefix", ["", "The cat"])
def test_statistics_are_those_of_each_sentence_alone(model, prefix):
    sources, targets = [ENGLISH, "", "A cat sees the small dog.", "dog " * 600], [GERMAN] * 4
    report = study_heads(model, sources, targets, prefix=prefix)
    start, name = len(model.prefix(prefix=prefix)), "encoder_1/self_attention/attention"
    maps = [
        activations(model, x, GERMAN, prefix=prefix)[name][0, 2, start:-1, start:-1]
        for x in sources[::2]
    ]
    offsets = np.concatenate([x.argmax(axis=1) - np.arange(len(x)) for x in maps])
    confidence = np.concatenate([x.max(axis=1) for x in maps]).mean()
    assert report.array("confidence")[1, 2] == pytest.approx(confidence, abs=1e-5)
    assert report.heads[6]["offsets"] == {str(at): (offsets == at).mean() for at in set(offsets)}
    assert "over all" in str(report) and "2 more are left out" in str(report)


def test_without_targets_the_models_own_are_used(model, pairs):
    own, given = (
        study_heads(model, pairs[0]),
        study_heads(model, pairs[0], model.translate(pairs[0])),
    )
    np.testing.assert_allclose(own.array("importance"), given.array("importance"), rtol=0.1)
    assert "own translations" in own.notes[0] and "no parses were given" in own.notes[-1]


def test_ablation_is_the_change_with_that_head_masked(cli, trained, model, files, tmp_path):
    assert cli("heads", trained, *files, "--ablate", "--beam", 1, "--output", tmp_path)[0] == 0
    rows = json.loads((tmp_path / "heads.json").read_text())["heads"]
    worst = max(rows, key=lambda row: row["ablation"]["loss_change"])
    mask = "{kind}:{layer}:{head}".format(**worst)
    scores, bleus = [], []
    for option in ([], ["--mask-heads", mask]):
        scores.append(sum(map(float, cli("score", trained, *files, *option)[1].split())))
        evaluated = cli(
            "evaluate", trained, *files[:2], "--reference", files[3], "--beam", 1, "--json", *option
        )
        bleus.append(json.loads(evaluated[1])["bleu"])
    tokens = sum(map(len, model.vocabulary.encode(files[3].read_text().splitlines())))
    assert worst["ablation"]["loss_change"] == pytest.approx((scores[0] - scores[1]) / tokens, 1e-3)
    assert worst["ablation"]["bleu_change"] == pytest.approx(bleus[1] - bleus[0])
    assert worst["ablation"]["loss_p"] < 0.01


def test_masked_equals_removed_in_search_and_in_scores(trained, model, pairs):
    heads = "encoder:0 decoder:1:2 cross:1"
    smaller = Translator(
        load_model(str(trained)).without(select_heads(heads, model.config.model.all_heads()))
    )
    masked = model.translate(pairs[0], mask_heads=heads)
    assert masked == smaller.translate(pairs[0]) != model.translate(pairs[0])
    np.testing.assert_allclose(model.score(*pairs, mask_heads=heads), smaller.score(*pairs), 1e-4)


def test_a_score_is_the_sum_of_its_tokens_log_probabilities(model, pairs):
    alone = [np.log(inspect(model, x, y).probabilities).sum() for x, y in [(ENGLISH, pairs[1][0])]]
    assert model.score([*pairs[0], ENGLISH], [*pairs[1], pairs[1][0]])[-1] == pytest.approx(
        alone[0], 1e-4
    )
    with pytest.raises(t2017.UserError, match="Line 2 lacks"):
        model.score(["a", "b"], ["a"])


def test_every_activation_can_be_replaced(unbroken):
    model = t2017.load(unbroken)
    found = activations(model, ENGLISH, GERMAN)
    assert len(found) == 42
    same = activations(model, ENGLISH, GERMAN, replace=found)
    np.testing.assert_array_equal(same["logits"], found["logits"])
    noise = np.random.default_rng(0).normal
    for name, x in found.items():  # One program: each name is replaced, by what it gave or noise.
        shifts = {other: np.zeros_like(y) for other, y in found.items()} | {
            name: noise(size=x.shape)
        }
        edits = {other: Partial(jnp.add, np.float32(shift)) for other, shift in shifts.items()}
        assert (
            abs(
                activations(model, ENGLISH, GERMAN, replace=edits)["logits"] - found["logits"]
            ).max()
            > 1e-4
        )


def test_patching_the_encoders_output_carries_the_meaning_over(model):
    other = "The small cat sees a dog."
    patch = {"encoder_output": activations(model, other, GERMAN)["encoder_output"]}
    patched = activations(model, ENGLISH, GERMAN, replace=patch)["logits"]
    np.testing.assert_allclose(patched, activations(model, other, GERMAN)["logits"], atol=1e-4)
    [dog] = model.vocabulary.encode(["Hund"])[0][:-1]
    no_dog = {"logits": lambda logits: logits.at[..., dog].set(-1e9)}
    assert model.translate([ENGLISH]) == [GERMAN]
    assert "Hund " not in model.translate([ENGLISH], replace=no_dog)[0]
    with pytest.raises(t2017.UserError, match="Did you mean encoder_0/hidden"):
        model.translate([ENGLISH], replace={"encoder0/hidden": 0})
    with pytest.raises(t2017.UserError, match="does not broadcast"):
        activations(model, ENGLISH, GERMAN, replace={"logits": np.zeros(3)})


def test_a_position_in_a_replacement_is_each_sentences_own(model):
    sources, blank = [ENGLISH, "A cat sleeps."], lambda x: x.at[:, -2].set(0)
    together = model.score(sources, [GERMAN] * 2, replace={"encoder_0/hidden": blank})
    for source, score in zip(sources, together, strict=True):
        seen = inspect(model, source, GERMAN, replace={"encoder_0/hidden": blank})
        assert np.log(seen.probabilities).sum() == pytest.approx(score, abs=1e-4)
    patch = {"encoder_output": activations(model, ENGLISH, GERMAN)["encoder_output"]}
    assert model.translate(["The small cat sees a dog."], replace=patch) == [GERMAN]
    with pytest.raises(t2017.UserError, match="all target positions alike"):
        model.translate(sources, replace={"decoder_0/hidden": blank})


def test_an_inspection_holds_attention_choices_and_geometry(model):
    seen = inspect(model, ENGLISH)
    assert seen.translation == GERMAN and seen.words("source")[-3:] == ["cat", ".", "</s>"]
    for kind in seen.attention:
        np.testing.assert_allclose(seen.word_attention(kind).sum(axis=3), 1, atol=1e-5)
    assert seen.candidates[:, 0].tolist() == seen.ids["target"]
    layout = seen.bertviz()
    shape = (1, 4, len(layout["decoder_tokens"]), len(layout["encoder_tokens"]))
    assert [layer.shape for layer in layout["cross_attention"]] == [shape] * 2

    table, dog = np.asarray(model.params["embedding"]), seen.ids["source"][2]
    cosines = table @ table[dog] / np.linalg.norm(table, axis=1) / np.linalg.norm(table[dog])
    assert seen.neighbours["source"]["cosine"].ids[2, 0] == np.argsort(-cosines)[1]
    paths = seen.paths["source"]
    np.testing.assert_allclose(np.linalg.norm(paths.on_sphere, axis=2), 1)
    last = activations(model, ENGLISH, GERMAN)["encoder_1/hidden"][0, 2]
    cosine = last @ table[dog] / np.linalg.norm(last) / np.linalg.norm(table[dog])
    assert np.cos(np.radians(paths.degrees[-1, 2])) == pytest.approx(cosine, abs=1e-4)
    np.testing.assert_allclose(np.diff(seen.position_similarity.diagonal(3)), 0, atol=1e-5)


def test_alignments_find_the_grammars_links(cli, trained, files, tmp_path):
    gold = (trained / "synthetic/test.align").read_text().splitlines()[:40]
    (tmp_path / "gold").write_text("\n".join(gold))
    scored = ("align", trained, *files, "--gold", tmp_path / "gold", "--json")
    status, out, _ = cli(*scored, "--naive", "--layer", 1, "--output", tmp_path / "links")
    made = [set(line.split()) for line in (tmp_path / "links").read_text().splitlines()]
    right = sum(len(links & set(line.split())) for links, line in zip(made, gold, strict=True))
    assert status == 0 and json.loads(out)["precision"] == right / sum(map(len, made)) > 0.6


def test_shifted_links_come_from_the_step_that_reads_the_word(model):
    source, target = "The small dog sees a cat", "Der kleine Hund sieht eine Katze"
    weights = inspect(model, source, target).attention["cross"][0].mean(axis=0)[:, :-1]
    assert weights.shape == (7, 6)
    for shift, rows in [(True, weights[1:]), (False, weights[:-1])]:
        expected = sorted(zip(rows.argmax(axis=1).tolist(), range(6), strict=True))
        assert align(model, [source, "", "a"], [target, "a", " "], shift=shift) == [
            expected,
            [],
            [],
        ]


def test_the_error_rate_and_the_forms_of_gold_links(tmp_path):
    pairs, path = [("a b c", "x y")], tmp_path / "gold"
    truth = [Gold({(0, 0), (2, 1)}, {(0, 0), (2, 1), (1, 1)})]
    for text, flipped in [("0-0 2-1 1?1", False), ("1-1 3-2 2p2 ", False), ("1-1 2-3 2p2", True)]:
        path.write_text(text)
        assert read_gold(path, pairs, flipped) == truth
    assert alignment_error([[(0, 0), (1, 1), (1, 0)]], truth) == pytest.approx((0.4, 2 / 3, 0.5))
    for text, said in [("1-1", "from 0 or from 1"), ("0-0 1-2", "line 1"), ("0:0", "not a link")]:
        path.write_text(text)
        with pytest.raises(t2017.UserError, match=said):
            read_gold(path, pairs)


def test_mistakes_are_refused(refused, trained, files, tmp_path):
    page = ("--output", tmp_path / "a.html")
    assert "blank" in refused("inspect", trained, " ", *page)
    assert "up to 256" in refused("inspect", trained, "dog " * 300, *page)
    assert "no head cross:9" in refused("score", trained, *files, "--mask-heads", "cross:9")
    assert "[0, 1]" in refused("align", trained, *files, "--layer", 2)
    files[1].write_text("dog\n" + "dog " * 600)
    assert "Line 2 has 601" in refused("align", trained, *files[:2], "--target", files[1])
    assert "has 40" in refused("heads", trained, *files, "--output", tmp_path)

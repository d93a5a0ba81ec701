"""Imports and exports against Transformers itself."""

import dataclasses
import io
import json
import shutil
import sys

import jax.numpy as jnp
import numpy as np
import pytest
import sentencepiece
import torch
import transformers

import t2017
from t2017.analysis import study_heads
from t2017.data.text import read_lines
from t2017.decoding.translator import Translator
from t2017.export.exporting import export
from tests.support import DATA, needs_data
from tests.test_docs import PAGES, commands

T5S = ["google-t5/t5-small", "google/flan-t5-small"]
PREFIX = "translate English to German: "
ENGLISH = "The committee will meet again on Tuesday, although several members have objected."
GERMAN = "Der Ausschuss tagt am Dienstag erneut, obwohl mehrere Mitglieder widersprochen haben."


def open_peer(model):
    peer = transformers.AutoModelForSeq2SeqLM.from_pretrained(model, dtype=torch.float32)
    return transformers.AutoTokenizer.from_pretrained(model), peer.eval()


def logit_difference(model, source, target):
    (tokenizer, peer), ours = open_peer(model), t2017.load(model)
    inputs = tokenizer([source], text_target=[target], return_tensors="pt")
    ids = [
        jnp.array(ours.vocabulary.encode([text], side))
        for text, side in [(source, False), (target, True)]
    ]
    assert [x.tolist() for x in ids] == [inputs.input_ids.tolist(), inputs.labels.tolist()]
    logits = ours.model.apply(
        {"params": ours.params}, *(y for x in ids for y in (x, jnp.ones_like(x)))
    )
    with torch.no_grad():
        return abs(np.array(logits) - peer(**inputs).logits.numpy()).max()


def greedy_agreement(model, lines, prefix="", limit=100):
    (tokenizer, peer), lines, theirs = open_peer(model), sorted(lines, key=len), []
    for start in range(0, len(lines), 50):
        inputs = tokenizer(
            [prefix + x for x in lines[start : start + 50]], padding=True, return_tensors="pt"
        )
        ids = peer.generate(**inputs, num_beams=1, max_new_tokens=limit)
        theirs += tokenizer.batch_decode(
            ids, skip_special_tokens=True, clean_up_tokenization_spaces=False
        )
    ours = t2017.load(model, "float32").translate(
        lines, beam=1, prefix=prefix, max_length=limit, task="prompt"
    )
    agreement = np.mean([a.split() == b.split() for a, b in zip(ours, theirs, strict=True)])
    print(model, "greedy agreement", agreement)
    return agreement


def news():
    return list(read_lines(DATA / "wmt14/en-de/newstest2013.en"))[:500]


@pytest.fixture(scope="module")
def marian(corpus, tmp_path_factory):
    """As OPUS-MT lays a model out: ids of its own, a language tag, padding last, a logit bias."""
    folder, pieces = tmp_path_factory.mktemp("marian"), set()
    for side, language in [("source", "en"), ("target", "de")]:
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            input=corpus / f"train.{language}", model_writer=model, vocab_size=120, minloglevel=2
        )
        (folder / f"{side}.spm").write_bytes(model.getvalue())
        pieces |= {
            *sentencepiece.SentencePieceProcessor(model_proto=model.getvalue()).id_to_piece(
                [*range(3, 120)]
            )
        }
    ids = {
        piece: i for i, piece in enumerate(["</s>", "<unk>", ">>de<<", *sorted(pieces), "<pad>"])
    }
    (folder / "vocab.json").write_text(json.dumps(ids))
    files = (str(folder / name) for name in ("source.spm", "target.spm", "vocab.json"))
    transformers.MarianTokenizer(*files).save_pretrained(folder)

    pad, sizes = ids["<pad>"], {"layers": 2, "attention_heads": 4, "ffn_dim": 48}
    config = transformers.MarianConfig(
        **{f"{stack}_{name}": sizes[name] for stack in ("encoder", "decoder") for name in sizes},
        vocab_size=len(ids),
        d_model=32,
        activation_function="swish",
        scale_embedding=True,
        pad_token_id=pad,
        decoder_start_token_id=pad,
        eos_token_id=0,
        forced_eos_token_id=None,
    )
    torch.manual_seed(0)
    model = transformers.MarianMTModel(config)
    with torch.no_grad():
        for name, tensor in [*model.named_parameters(), ("bias", model.final_logits_bias)]:
            if "embed_positions" not in name:
                tensor.add_(0.2 * torch.randn_like(tensor))
        model.model.shared.weight[pad] = 0
    model.generation_config.bad_words_ids = [[pad]]
    model.save_pretrained(folder)
    return folder


# The long pair reaches every band of distances. Rounding builds up over its repeated sentences.
@pytest.mark.parametrize(("repeats", "tolerance"), [(1, 1e-4), (8, 3e-4)])
@pytest.mark.parametrize("model", T5S)
def test_t5s_logits(model, repeats, tolerance):
    source, target = (" ".join([text] * repeats) for text in (ENGLISH, GERMAN))
    difference = logit_difference(model, PREFIX + source, target)
    print(model, repeats, "logits differ by", difference)
    assert difference < tolerance


@pytest.mark.parametrize("changes", [{}, {"scale_embedding": False, "activation_function": "gelu"}])
def test_marians_logits(marian, tmp_path, changes):
    folder = shutil.copytree(marian, tmp_path / "copy")
    (folder / "config.json").write_text(
        json.dumps(json.loads((marian / "config.json").read_text()) | changes)
    )
    difference = logit_difference(folder, f">>de<< {ENGLISH} ½", GERMAN)
    print("marian logits differ by", difference)
    assert difference < 1e-4


@needs_data
@pytest.mark.parametrize("model", T5S)
def test_t5s_greedy_output(model):
    assert greedy_agreement(model, news(), PREFIX) >= 0.99


@needs_data
def test_marians_greedy_output(marian):
    assert greedy_agreement(marian, news(), ">>de<< ", limit=20) >= 0.99


def test_each_part_of_a_long_line_keeps_its_language_tag(marian):
    translator = t2017.load(marian, "float32")
    short = dataclasses.replace(translator.members[0], longest_source=12)
    translator = Translator(short, "float32")
    lines = [">>de<< The dog sleeps.", ">>de<< The cat sings."]
    joined = translator.translate(
        [">>de<< The dog sleeps. The cat sings. The dog sleeps."], max_length=5
    )
    assert joined == [" ".join(translator.translate([*lines, lines[0]], max_length=5))]


class RunsCode:
    def __reduce__(self):
        return print, ("ran",)


def test_a_pytorch_file_is_read_as_tensors_only(marian, tmp_path, capsys, monkeypatch):
    folder = shutil.copytree(
        marian, tmp_path / "copy", ignore=shutil.ignore_patterns("*.safetensors")
    )
    torch.save(open_peer(marian)[1].state_dict(), folder / "pytorch_model.bin")
    assert logit_difference(folder, ENGLISH, GERMAN) < 1e-4
    torch.save({"x": RunsCode()}, folder / "pytorch_model.bin")
    with pytest.raises(t2017.UserError, match="more than tensors"):
        t2017.load(folder)
    assert "ran\n" not in capsys.readouterr().out
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(t2017.UserError, match=r"\.\[torch\]"):
        t2017.load(folder)


@pytest.mark.parametrize("tied", [False, True])
def test_a_fresh_t5_of_other_sizes(tmp_path, tied):
    sizes = {"d_model": 32, "d_kv": 6, "d_ff": 48, "num_layers": 1, "num_decoder_layers": 2}
    config = transformers.T5Config(
        **sizes, tie_word_embeddings=tied, feed_forward_proj="gated-silu", decoder_start_token_id=0
    )
    torch.manual_seed(0)
    transformers.T5ForConditionalGeneration(config).save_pretrained(tmp_path)
    transformers.AutoTokenizer.from_pretrained(T5S[0]).save_pretrained(tmp_path)
    assert logit_difference(tmp_path, f">>so<< {ENGLISH}", GERMAN) < 1e-4


def test_a_t5_saved_anew_in_bfloat16_shards(tmp_path):
    tokenizer, peer = open_peer(T5S[1])
    peer.to(torch.bfloat16).save_pretrained(tmp_path, max_shard_size="60MB")
    tokenizer.save_pretrained(tmp_path)
    assert logit_difference(tmp_path, PREFIX + ENGLISH, GERMAN) < 1e-4
    lines = [ENGLISH, GERMAN, "½ ﬁ „so“ 🙂 x"]
    assert t2017.load(tmp_path).vocabulary.encode(lines) == tokenizer(lines).input_ids


def test_a_model_trained_here_generates_the_same_in_transformers(
    trained, tmp_path, monkeypatch, capsys
):
    export(str(trained), "marian", tmp_path)
    assert logit_difference(tmp_path, ENGLISH, GERMAN) < 1e-4
    lines = (trained / "synthetic/test.en").read_text().splitlines()
    assert greedy_agreement(tmp_path, lines) == 1
    assert t2017.load(tmp_path, "float32").translate(lines, beam=1) == t2017.load(
        trained, "float32"
    ).translate(lines, beam=1)
    monkeypatch.chdir(tmp_path)
    example = (tmp_path / "README.md").read_text().split("```")[1].removeprefix("python")
    exec(example.replace("runs", "sleeps"), {})
    assert capsys.readouterr().out.endswith("Ein Hund schläft.\n")


@pytest.mark.parametrize(
    "flags", [["--format=t2017"], ["--format=ctranslate2"], ["--format=ctranslate2", "--int8"]]
)
@pytest.mark.parametrize("model", T5S)
def test_t5_exports_pass_their_checks(cli, model, flags, tmp_path):
    status, _, err = cli("export", model, *flags, "--output", tmp_path / "out")
    shutil.rmtree(tmp_path / "out", ignore_errors=True)
    assert status == 0, err


def test_the_documented_commands_with_hub_models_run(cli, corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(corpus, tmp_path / "corpus").parent)
    small = [
        "--config.data.train=corpus/valid",
        "--config.train.steps=1",
        "--config.train.batch_tokens=60",
    ]
    for _, *argv in (x for page in PAGES for x in commands(page) if "google" in " ".join(x)):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"A dog runs.\nAnd then?\n")))
        status, out, err = cli(*argv, *small * (argv[0] == "train"))
        assert status == 0 and (out.strip() or "Finished" in err), err
    [german] = t2017.load("runs/t5").translate(["The house is old."])
    shutil.rmtree("runs")
    assert german == "Das Haus ist alt."


@needs_data
def test_t5s_heads_point_as_transformers_attention_does():
    lines = list(read_lines(DATA / "wmt14/en-de/newstest2014.en"))[:300]
    tokenizer = transformers.AutoTokenizer.from_pretrained(T5S[0])
    peer = transformers.T5EncoderModel.from_pretrained(T5S[0], attn_implementation="eager").eval()
    peer.encoder.block, offsets = peer.encoder.block[:1], []
    for line in lines:
        with torch.no_grad():
            [maps] = peer(**tokenizer(line, return_tensors="pt"), output_attentions=True).attentions
        offsets.append(maps[0, :, :-1, :-1].argmax(dim=2) - torch.arange(maps.shape[2] - 1))
    offsets = torch.cat(offsets, dim=1).numpy()
    rows = study_heads(t2017.load(T5S[0]), lines, ["Ja."] * 300, relevance_steps=1).heads
    for head, offset, share in [(0, -1, 0.88), (7, 1, 0.90)]:
        ours = rows[head]["offsets"][str(offset)]
        assert ours == pytest.approx((offsets[head] == offset).mean(), abs=1e-3)
        assert round(ours, 2) == share

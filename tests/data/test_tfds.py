"""The real tfds builder, on small archives laid out as WMT14's are."""

import dataclasses
import gzip
import hashlib
import io
import socket
import sys
import tarfile
import tracemalloc
from collections import Counter

import pytest
import tensorflow_datasets as tfds
from tensorflow_datasets.core.download import checksums
from tensorflow_datasets.core.utils.lazy_imports_utils import tensorflow as tf
from tensorflow_datasets.translate import wmt

from t2017.config import DataConfig
from t2017.data import tfds_patches
from t2017.data.splits import find_corpus
from t2017.errors import UserError
from t2017.presets import load_config
from tests.support import DATA, SMALL, needs_data, run_t2017, train_argv

TRAINING = {
    "training-parallel-europarl-v7.tgz": "training/europarl-v7.{xx}-en.{side}",
    "training-parallel-commoncrawl.tgz": "commoncrawl.{xx}-en.{side}",
    "training-parallel-nc-v9.tgz": "training/news-commentary-v9.{xx}-en.{side}",
    "training-parallel-un.tgz": "un/undoc.2000.{xx}-en.{side}",
    "training-giga-fren.tar": "giga-fren.release2.fixed.{side}.gz",
}
DEV = [
    "newstest2013.{xx}",
    "newstest2013.en",
    "newstest2014-{xx}en-src.{xx}.sgm",
    "newstest2014-{xx}en-ref.en.sgm",
]


def write_archive(path, members):
    with tarfile.open(path, "w:gz" if path.suffix == ".tgz" else "w") as archive:
        for name, content in members.items():
            content = gzip.compress(content) if name.endswith(".gz") else content
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


@pytest.fixture
def wmt14(server, corpus, tmp_path, monkeypatch):
    """Serves a WMT14 of one language, and gives the training pairs in it."""
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    get_url, known = wmt.SubDataset.get_url, {}

    def local_urls(self, source):
        return [f"{server.url}/{url.rpartition('/')[2]}" for url in get_url(self, source)]

    monkeypatch.setattr(wmt.SubDataset, "get_url", local_urls)
    monkeypatch.setattr(checksums, "get_all_url_infos", lambda: known)

    def serve(xx, dev=None):
        pairs = [
            ("one\u2028line\rstill", "eine"),
            *find_corpus(DataConfig(train=str(corpus / "train"), hold_out=0), "train"),
        ]
        names = list(TRAINING)[: 5 if xx == "fr" else 3]
        for i, name in enumerate(names):
            sides = zip(*pairs[i :: len(names)], ("", "dropped"), strict=True)
            texts = ("".join(f"{line}\n" for line in lines).encode() for lines in sides)
            members = (TRAINING[name].format(xx=xx, side=side) for side in ("en", xx))
            write_archive(server.folder / name, dict(zip(members, texts, strict=True)))
        dev = dev or [b"Hund\n", b"dog\n", b'<seg id="1">Katze</seg>\n', b'<seg id="1">cat</seg>\n']
        members = (f"dev/{name.format(xx=xx)}" for name in DEV)
        write_archive(server.folder / "dev.tgz", dict(zip(members, dev, strict=True)))
        for file in server.folder.iterdir():
            content = file.read_bytes()
            known[f"{server.url}/{file.name}"] = checksums.UrlInfo(
                tfds.core.utils.Size(len(content)), hashlib.sha256(content).hexdigest(), file.name
            )
        return pairs

    return serve


def read(data, split):
    return list(find_corpus(data, split))


@pytest.mark.parametrize(("preset", "xx"), [("base", "de"), ("big_enfr", "fr")])
def test_the_papers_presets_read_wmt14_out_of_english(wmt14, preset, xx, monkeypatch):
    pairs, data = wmt14(xx), load_config(preset).data
    assert Counter(read(data, "train")) == Counter(pairs)
    monkeypatch.setattr(socket, "socket", None)  # Once prepared, it needs no network.
    assert (read(data, "valid"), read(data, "test")) == ([("dog", "Hund")], [("cat", "Katze")])
    assert "tensorflow" not in sys.modules


@needs_data
@pytest.mark.parametrize(("preset", "xx"), [("big", "de"), ("base_enfr", "fr")])
def test_the_real_newstest_files_give_3000_and_3003_pairs(wmt14, preset, xx):
    folders = [f"en-{xx}"] * 2 + ["sgm"] * 2
    wmt14(
        xx,
        [
            (DATA / "wmt14" / f / name.format(xx=xx)).read_bytes()
            for f, name in zip(folders, DEV, strict=True)
        ],
    )
    data = load_config(preset).data
    valid, test = read(data, "valid"), read(data, "test")
    assert (len(valid), len(test)) == (3000, 3003)
    # tfds shuffles the records, and each source must still be with its own reference.
    plain = dataclasses.replace(data, valid=str(DATA / f"wmt14/en-{xx}/newstest2013"))
    assert valid != read(plain, "valid") and Counter(valid) == Counter(read(plain, "valid"))


def test_a_set_too_large_to_shuffle_in_memory_comes_out_the_same(wmt14, tmp_path, monkeypatch):
    wmt14("de")
    data = load_config("base").data
    in_memory = read(data, "train")
    monkeypatch.setattr(tfds_patches, "SHUFFLE_BYTES", 1000)
    assert read(dataclasses.replace(data, tfds_dir=str(tmp_path / "other")), "train") == in_memory


def test_a_failed_download_says_how_to_use_archives_on_disk(wmt14, server, tmp_path):
    pairs, data = wmt14("de"), load_config("base").data
    archives = server.folder.rename(tmp_path / "archives")
    with pytest.raises(UserError, match=r"(?s)404.*tfds/downloads/manual.*/dev\.tgz"):
        read(data, "train")
    archives.rename(tmp_path / "tfds/downloads/manual")
    assert len(read(data, "train")) == len(pairs)


def test_a_new_process_knows_the_data_set_and_refuses_a_language_before_downloading():
    done = run_t2017("prepare", "--config=base", "--config.data.target=fr", text=True)
    assert done.returncode == 2 and "has the text fields de, en" in done.stderr


def test_prepare_train_and_evaluate(cli, wmt14, tmp_path):
    wmt14("de")
    argv = train_argv(tmp_path / "run", {**SMALL, "train.steps": 2})
    status, out, _ = cli("prepare", *argv[1:3], *argv[5:])
    assert (
        status == 0 and "Kept 401 training pairs" in out and "1 validation pairs and 1 test" in out
    )
    status, _, err = cli(*argv)
    assert status == 0 and "Validation at step 2" in err and "Encoding" not in err
    assert "sacreBLEU" in cli("evaluate", tmp_path / "run", "--split=test")[1]


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_the_streaming_reader_gives_tfdss_examples_in_flat_memory(tmp_path, suffix):
    paths = [str(tmp_path / f"a.{language}{suffix}") for language in ("fr", "en")]
    for path in paths:
        with (gzip.open if suffix else open)(path, "wb") as file:
            file.write(f"\ufeffé {path}\r\n\n a\u2028b \n".encode() * 20_000)
    original = wmt._parse_parallel_sentences
    assert (
        list(tfds_patches.parse_by_line(*paths)) == list(original(*paths))[:-1]
    )  # The last is empty.
    tracemalloc.start()
    assert sum(1 for _ in tfds_patches.parse_by_line(*paths)) == 60_000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_500_000


class ToyQuestions(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")

    def _info(self):
        features = {"question": tfds.features.Text(), "answer": tfds.features.Text()}
        return tfds.core.DatasetInfo(builder=self, features=tfds.features.FeaturesDict(features))

    def _split_generators(self, dl_manager):
        return {"train": self._generate_examples()}

    def _generate_examples(self):
        with tf.io.gfile.GFile(__file__) as file:  # As several of tfds's own builders read.
            assert file.readline().startswith('"""The real')
        yield from enumerate({"question": f"Is it\n{i}?", "answer": f"{i}."} for i in range(10))


def test_any_set_of_text_pairs_works(tmp_path):
    data = DataConfig("question", "answer", "tfds:toy_questions", tfds_dir=str(tmp_path))
    assert sorted(read(data, "train")) == [(f"Is it {i}?", f"{i}.") for i in range(10)]
    assert read(data, "valid") == []
    sliced = dataclasses.replace(
        data, train=f"{data.train}@train[3:]", valid=f"{data.train}@train[:3]"
    )
    assert read(sliced, "valid") + read(sliced, "train") == read(data, "train")
    for fields, message in [
        ({"source": "en"}, "text fields .*answer"),
        ({"valid": data.train}, "no split for data.valid"),
        ({"valid": f"{data.train}@dev"}, "Cannot read the split dev"),
        ({"valid": "tfds:wmt14_translate/en-de"}, "de-en"),
        ({"valid": "tfds:wmt14_translat"}, "Did you mean.*wmt14_translate"),
    ]:
        with pytest.raises(UserError, match=message):
            read(dataclasses.replace(data, **fields), "valid")

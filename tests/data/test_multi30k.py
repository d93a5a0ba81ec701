import gzip
import hashlib

import pytest

from t2017.config import DataConfig
from t2017.data import multi30k
from t2017.data.splits import find_corpus
from t2017.errors import UserError
from tests.support import DATA, needs_data


@pytest.fixture
def served(server, monkeypatch):
    monkeypatch.setattr(multi30k, "URL", server.url)
    for name in ("raw", "tok"):
        (server.folder / name).mkdir()
    return server.folder / "raw"


@pytest.fixture
def data(tmp_path):
    return DataConfig(train="multi30k", cache_dir=str(tmp_path / "cache"))


def test_downloads_once_and_only_the_split_asked_for(served, data, monkeypatch):
    for name, text in [("val.en", b"dog\n"), ("val.de", b"Hund\n")]:
        (served / f"{name}.gz").write_bytes(gzip.compress(text))
        monkeypatch.setitem(multi30k.SHA256, name, hashlib.sha256(text).hexdigest())
    assert list(find_corpus(data, "valid")) == [("dog", "Hund")]
    (served / "val.en.gz").unlink()
    assert list(find_corpus(data, "valid")) == [("dog", "Hund")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (gzip.compress(b"other"), "checksum is wrong"),
        (b"<html>", "BadGzipFile"),
        (None, "HTTPError"),
    ],
    ids=["changed", "not gzip", "missing"],
)
def test_a_bad_download_is_refused_and_not_kept(served, data, tmp_path, content, cause):
    if content:
        (served / "train.en.gz").write_bytes(content)
    with pytest.raises(UserError, match=rf"{cause}.*unpack it as .*train\.en"):
        find_corpus(data, "train")
    assert not list((tmp_path / "cache/multi30k").iterdir())


@needs_data
@pytest.mark.parametrize("target", ["de", "fr"])
@pytest.mark.parametrize("corpus", multi30k.NAMES)
def test_the_checksums_are_the_real_corpuss(served, tmp_path, corpus, target):
    for name in multi30k.SHA256:
        [real] = (DATA / "multi30k").rglob(name.replace("test_2016_flickr", "test2016") + "*")
        content = real.read_bytes() if real.suffix == ".gz" else gzip.compress(real.read_bytes())
        (served / f"{name}.gz").write_bytes(content)
        (served.parent / "tok" / name).write_bytes(gzip.decompress(content))
    data = DataConfig(train=corpus, target=target, cache_dir=str(tmp_path))
    assert [find_corpus(data, split).size for split in multi30k.STEMS] == [29_000, 1014, 1000]

import dataclasses
import hashlib
import subprocess

import numpy as np

from t2017.config import DataConfig
from t2017.data import cache, store
from t2017.data.splits import find_corpus
from tests.support import T2017


def test_jobs_that_start_together_do_the_work_once(corpus, tmp_path):
    fields = {"train": corpus / "train", "vocab_size": 400, "cache_dir": tmp_path}
    argv = [
        *T2017,
        "prepare",
        "--config=tiny",
        *(f"--config.data.{k}={v}" for k, v in fields.items()),
    ]
    jobs = [
        subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        for _ in range(3)
    ]
    reports, logs = zip(*(job.communicate() for job in jobs), strict=True)
    assert len(set(reports)) == 1 and "Kept 380" in reports[0]
    assert ["".join(logs).count(work) for work in ("Learning", "Encoding")] == [1, 1]


def test_the_cache_is_the_same_from_several_workers(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "WINDOW", 50)
    data, built = DataConfig(train=str(corpus / "train"), vocab_size=400), []
    for windows_a_worker in (1, 100):
        monkeypatch.setattr(cache, "WINDOWS_A_WORKER", windows_a_worker)
        data = dataclasses.replace(data, cache_dir=str(tmp_path / str(windows_a_worker)))
        pairs = find_corpus(data, "train")
        built.append(cache.cached_tokens(pairs, cache.cached_vocabulary(pairs, data), data))
    assert built[0].report == built[1].report
    np.testing.assert_array_equal(built[0].rows, built[1].rows)


def test_a_large_files_digest_is_remembered_until_it_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "REMEMBERED_BYTES", 0)
    file, data = tmp_path / "a", DataConfig(cache_dir=str(tmp_path))
    for content in (b"one", b"other"):
        file.write_bytes(content)
        assert store.file_digest(file, data) == hashlib.sha256(content).hexdigest()
    monkeypatch.setattr(hashlib, "file_digest", None)
    assert store.file_digest(file, data) == hashlib.sha256(b"other").hexdigest()

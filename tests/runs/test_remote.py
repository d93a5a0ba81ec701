"""A run in a stand-in for gs://, which has no appends, locks or memory maps.

Orbax reaches a bucket through TensorStore and not through epath, so checkpoints stay local here.
"""

import json
import signal

import pytest
from etils import epath
from etils.epath import backend, gpath
from fsspec.implementations.memory import MemoryFileSystem

from t2017.runs.directory import Run
from t2017.runs.loading import load_model
from t2017.training.display import Display
from tests.support import assert_trees_close, rows, train_argv

WORKDIR = "gs://bucket/run"


class Bucket(MemoryFileSystem):
    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(str(path).removeprefix("gs:/"))

    def open(self, path, mode="rb", **options):
        assert "a" not in mode and "+" not in mode
        return super().open(path, mode, **options)


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    store, initialise = Bucket(), Run.__init__
    store.store.clear()
    monkeypatch.setattr(type(backend.fsspec_backend), "fs", lambda self, path: store)
    monkeypatch.setattr(gpath, "_is_tf_installed", lambda: False, raising=False)
    monkeypatch.chdir(tmp_path)

    def with_local_checkpoints(self, workdir):
        initialise(self, workdir)
        if self.remote:
            self.checkpoints = epath.Path(tmp_path / "checkpoints")

    monkeypatch.setattr(Run, "__init__", with_local_checkpoints)
    return store


def test_a_run_stops_resumes_and_evaluates_there(
    cli, bucket, small, unbroken, tmp_path, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(
            Display, "show", lambda _, row: row["step"] == 6 and signal.raise_signal(signal.SIGTERM)
        )
        assert cli(*train_argv(WORKDIR, small))[0] == 143
    assert cli(*train_argv(WORKDIR, small))[0] == 0
    report = json.loads(cli("evaluate", WORKDIR, "--split=valid", "--json")[1])

    assert [path.name for path in tmp_path.iterdir()] == ["checkpoints"]
    assert_trees_close(load_model(WORKDIR).params, load_model(str(unbroken)).params, rtol=0)
    assert bucket.cat(report["translations"]).count(b"\n") == 21
    assert any(b"valid/bleu" in bucket.cat(name) for name in bucket.find(f"{WORKDIR}/tensorboard"))
    (tmp_path / "metrics.jsonl").write_bytes(bucket.cat(f"{WORKDIR}/metrics.jsonl"))
    assert rows(tmp_path) == rows(unbroken)


def test_the_cache_must_be_local(refused, small, tmp_path):
    assert "local folder" in refused(
        *train_argv(tmp_path, {**small, "data.cache_dir": "gs://bucket"})
    )

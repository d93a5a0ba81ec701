import functools
import http.server
import os
import shutil
import socket
import threading
import types

import pytest
from hypothesis import settings

from t2017.cli.main import main
from t2017.presets import load_config
from tests.support import SMALL

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """The workers of one run share it, so that each program is compiled once."""
    root = tmp_path_factory.getbasetemp()
    os.environ["T2017_CACHE_DIR"] = str(
        (root.parent if "PYTEST_XDIST_WORKER" in os.environ else root) / "cache"
    )


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    """Nothing may look up or reach another machine."""
    look_up = socket.getaddrinfo

    def loopback_only(host, *args, **kwargs):
        assert host in ("127.0.0.1", "localhost"), f"tried to reach {host}"
        return look_up(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A loopback web server's `url`, and the `folder` that it offers."""
    folder = tmp_path / "served"
    folder.mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield types.SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}", folder=folder)
        server.shutdown()


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    from t2017.quickstart.tour import write_corpus

    folder = tmp_path_factory.mktemp("a corpus")
    write_corpus(folder, {"train": 400, "valid": 21, "test": 30})
    return folder


@pytest.fixture(scope="session")
def small(corpus):
    """Overrides of `base` for a run of a few seconds that crosses the end of an epoch."""
    return {**SMALL, **{f"data.{split}": str(corpus / split) for split in ("train", "valid")}}


@pytest.fixture(scope="session")
def unbroken(small, tmp_path_factory):
    from t2017.training.loop import train

    workdir = tmp_path_factory.mktemp("unbroken")
    train(load_config("base", small), workdir)
    return workdir


@pytest.fixture
def copy_of_unbroken(unbroken, tmp_path):
    return shutil.copytree(unbroken, tmp_path / "copy")


@pytest.fixture(scope="session")
def quickstart_run(tmp_path_factory):
    """A run that has learnt the synthetic grammar, and what the quickstart said about it."""
    from t2017.quickstart.tour import quickstart

    workdir = tmp_path_factory.mktemp("quickstart")
    return workdir, quickstart(workdir)


@pytest.fixture(scope="session")
def trained(quickstart_run):
    return quickstart_run[0]


@pytest.fixture
def cli(capsys):
    """Run a command in this process, for its status, standard output and standard error."""

    def run(*argv):
        capsys.readouterr()
        try:
            main([str(argument) for argument in argv])
            status = 0
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def refused(cli):
    """Run a command that must fail as a user's mistake, for its one-line message."""

    def run(*argv):
        status, out, err = cli(*argv)
        message = err.splitlines()[-1]
        assert (status, out, err.count("t2017: ")) == (2, "", 1), err
        assert message.startswith("t2017: ")
        return message

    return run

"""SIGKILL a run at random moments until it ends, then compare it with an unbroken one.

python -m tests.kills [KILLS]
"""

import collections
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support import SMALL, T2017, assert_same_run, train_argv, wait_for


def train_with_kills(argv, workdir, kills):
    """Gives what each killed process was doing. The first is caught in a save."""
    rng, deaths = random.Random(0), []
    while True:
        process = subprocess.Popen([*T2017, *argv], stderr=subprocess.DEVNULL)
        if len(deaths) < kills:
            moment = rng.choice(["start", "save", "update", "update"]) if deaths else "save"
            _wait_for_moment(moment, process, Path(workdir), rng)
            process.kill()
        if (status := process.wait()) >= 0:
            assert status == 0, f"the run failed after {len(deaths)} kills"
            return deaths
        deaths.append("saving" if _unfinished_saves(Path(workdir)) else moment)


def _unfinished_saves(workdir):
    return set(workdir.glob("checkpoints/*tmp*"))


def _wait_for_moment(moment, process, workdir, rng):
    if moment == "start":
        return time.sleep(rng.uniform(0, 4))
    # The next save begins after the process has cleared away what its predecessor left.
    wait_for(lambda: process.poll() is not None or not _unfinished_saves(workdir))
    wait_for(lambda: process.poll() is not None or _unfinished_saves(workdir))
    time.sleep(rng.uniform(0, 0.01 if moment == "save" else 0.15))


def main(kills):
    from t2017.quickstart.tour import write_corpus

    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        write_corpus(root, {"train": 400, "valid": 21})
        fields = {**SMALL, "data.train": root / "train", "data.valid": root / "valid"}
        fields |= {"train.steps": 8 * kills, "data.cache_dir": root / "cache"}
        subprocess.run(
            [*T2017, *train_argv(root / "unbroken", fields)], check=True, stderr=subprocess.DEVNULL
        )
        deaths = train_with_kills(train_argv(root / "killed", fields), root / "killed", kills)
        assert len(deaths) == kills, f"the run ended after only {len(deaths)} kills"
        assert_same_run(root / "killed", root / "unbroken")
    print(f"{kills} kills {dict(collections.Counter(deaths))}: weights and metrics are identical.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 50)

import os
import shutil
import subprocess
import sys

from tests.support import ROOT, train_argv

# In place of the installed modules, these fail on import, as they would on a user's machine.
ABSENT = ("tensorflow", "torch", "transformers")


def test_a_wheel_trains_from_its_presets_without_tensorflow_or_pytorch(small, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in ("t2017", "configs"):
        shutil.copytree(ROOT / folder, source / folder, symlinks=True)
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, source)
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-index",
        "--no-deps",
        "--no-build-isolation",
    ]
    subprocess.run([*pip, "--quiet", "--target", site, source], check=True)
    shutil.rmtree(source)
    for name in ABSENT:
        (site / f"{name}.py").write_text("raise ModuleNotFoundError")
    argv = train_argv("run", {**small, "train.steps": 2, "data.valid": ""}, config="tiny")
    script = (
        "import t2017.cli.main, t2017.presets as p; t2017.cli.main.main(); print(p.PRESETS['tiny'])"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, *argv],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    )
    assert done.stdout.strip() == str(site / "t2017/configs/tiny.py"), done.stderr

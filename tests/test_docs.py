import gzip
import json
import re
import shlex
import shutil
import string
import subprocess
import sys
from pathlib import Path

import pytest

from t2017 import presets
from t2017.cli import options
from t2017.config import FIELDS
from t2017.pruning import settings
from t2017.sweeps import trials
from tests.support import ROOT, SMALL, run_t2017, train_argv

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# In the order in which a reader makes the runs that later pages use.
RUNNABLE = ["training", "translating", "configuration", "data", "wmt14", "clusters", "sweeps"]
RUNNABLE += ["exporting", "heads", "pruning", "alignment", "tutorial", "recipes", "variations"]
RUNNABLE += ["prompts"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page, programs=("t2017",)):
    """The page's commands, without pipes and redirections, and with its variables filled in."""
    script = "".join(blocks(page, "sh")).replace("\\\n", "")
    variables = dict(re.findall(r'(?m)^(\w+)="(.*)"$', script))
    for line in string.Template(script).safe_substitute(variables).splitlines():
        words = shlex.split(re.split(" [<>] ", line.split("| ")[-1])[0], comments=True)
        if words and words[0] in programs:
            yield words


def launched(page):
    """The t2017 arguments that the page hands to launch scripts."""
    for line in re.findall(
        r"launch/\w+\.sh .*?\b((?:train|sweep) .*)", "".join(blocks(page, "sh"))
    ):
        yield shlex.split(line)


def field_table():
    def default(field):
        return f"`{json.dumps(field.default).strip(chr(34))}`" if field.default != "" else ""

    def meaning(field):
        choices = " or ".join(f"`{choice}`" for choice in field.metadata["choices"])
        return field.metadata["meaning"] + (f" Takes {choices}." if choices else "")

    return "".join(f"| `{name}` | {default(f)} | {meaning(f)} |\n" for name, f in FIELDS.items())


def test_the_field_table_is_current():
    assert (ROOT / "docs/configuration.md").read_text().endswith("|---|\n" + field_table())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_fields_presets_and_options_exist(page):
    from t2017.cli.main import parse

    text = page.read_text()
    for link in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / link).exists()
    sections = "|".join({name.split(".")[0] for name in FIELDS})
    assert {*re.findall(rf"`((?:{sections})\.(?!py\b)\w+)[`=]", text)} <= {*FIELDS}
    for path in re.findall(r"`([\w/]+/\w+\.py)`", text):
        assert (ROOT / path).exists() or (ROOT / "t2017" / path).exists()
    for args in map(parse, [*(words[1:] for words in commands(page)), *launched(page)]):
        assert "config" not in args or options.config_of(args)


@pytest.mark.slow
def test_the_documented_commands_and_examples_run(cli, corpus, tmp_path, monkeypatch):
    load_config = presets.load_config

    def shrunken(name, overrides=None):
        overrides = overrides or {}
        overrides = (
            overrides | {"data.vocab_size": 400} if "data.vocab_size" in overrides else overrides
        )
        splits = ["valid", "test"] if overrides.get("data.valid") == "multi30k" else []
        if overrides.get("data.train", "$").startswith(("multi30k", "$")):  # Or a preset's own.
            splits = ["train", "valid", "test"]
        overrides = overrides | {f"data.{split}": f"corpus/{split}" for split in splits}
        return load_config(name, {**SMALL, **overrides, "train.steps": 2})

    for module in (presets, options, trials, settings):
        monkeypatch.setattr(module, "load_config", shrunken)
    monkeypatch.setattr(settings, "STEPS", 2)
    shutil.copytree(corpus, tmp_path / "corpus")
    monkeypatch.chdir(tmp_path)
    for german in Path("corpus").glob("*.de"):
        shutil.copy(german, german.with_suffix(".fr"))
    shutil.copytree("corpus", "few")
    sides = (Path(f"corpus/train.{x}").read_text().splitlines() for x in ("en", "de"))
    Path("pairs.tsv").write_text("".join(f"{x}\t{y}\n" for x, y in zip(*sides, strict=True)))
    e2e = "mr\tref\n" + Path("pairs.tsv").read_text()
    Path("e2e-devset.csv.gz").write_bytes(gzip.compress(e2e.encode()))
    for name in ("new.en", "monolingual.de"):
        shutil.copy(f"corpus/test{Path(name).suffix}", name)
    for page in [PAGES[0], *(ROOT / f"docs/{name}.md" for name in RUNNABLE)]:
        for program, *argv in commands(page, ("t2017", "cp")):
            if program == "cp":
                shutil.copy(*argv)
                continue
            if "google" in " ".join(argv):  # tests/peers runs these.
                continue
            if "variations" in " ".join(argv):  # Its twenty runs are only listed.
                if argv[0] != "sweep":
                    continue
                argv.append("--table")
            if "--keep" in argv:
                argv[argv.index("--keep") + 1] = "1"
            with Path("corpus/test.en").open() as stdin:
                monkeypatch.setattr(sys, "stdin", stdin)
                status, _, err = cli(*argv)
            assert status == 0, f"{argv}: {err}"
        exec("\n".join(blocks(page, "python")), {})


@pytest.mark.slow
def test_the_documented_variant_trains_and_translates(small, tmp_path):
    page, options = ROOT / "docs/variants.md", {"cwd": tmp_path, "check": True}
    shutil.copytree(ROOT / "t2017", tmp_path / "t2017")
    subprocess.run(["git", "apply"], input="".join(blocks(page, "diff")), text=True, **options)
    run_t2017(*train_argv("runs/qk", small | {"model.qk_norm": True, "train.steps": 2}), **options)
    subprocess.run([sys.executable, "-c", "".join(blocks(page, "python"))], **options)
    assert b"query_norm" in (tmp_path / "runs/qk/weights/average.safetensors").read_bytes()


if __name__ == "__main__":
    reference = ROOT / "docs/configuration.md"
    reference.write_text("".join(reference.read_text().rpartition("|---|\n")[:2]) + field_table())

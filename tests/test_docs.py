import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from t2017 import presets
from t2017.cli import options
from t2017.config import FIELDS
from t2017.pruning import settings
from t2017.sweeps import trials
from tests.support import ROOT, SMALL

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# In the order in which a reader makes the runs that later pages use.
RUNNABLE = ["training", "translating", "configuration", "data", "wmt14", "clusters", "sweeps"]
RUNNABLE += ["exporting", "heads", "pruning", "alignment"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page):
    """The page's t2017 commands, without pipes and redirections."""
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        words = shlex.split(re.split(" [<>] ", line.split("| ")[-1])[0], comments=True)
        if words[:1] == ["t2017"]:
            yield words[1:]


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
    for args in map(parse, [*commands(page), *launched(page)]):
        assert "config" not in args or options.config_of(args)


@pytest.mark.slow
def test_the_documented_commands_and_examples_run(cli, corpus, tmp_path, monkeypatch):
    load_config = presets.load_config

    def shrunken(name, overrides=None):
        overrides = overrides or {}
        if overrides.get("data.train", "multi30k") == "multi30k":  # Or a preset's WMT14.
            overrides = overrides | {
                f"data.{split}": f"corpus/{split}" for split in ("train", "valid", "test")
            }
        return load_config(name, {**SMALL, "train.steps": 2, **overrides})

    for module in (presets, options, trials, settings):
        monkeypatch.setattr(module, "load_config", shrunken)
    monkeypatch.setattr(settings, "STEPS", 2)
    shutil.copytree(corpus, tmp_path / "corpus")
    monkeypatch.chdir(tmp_path)
    for page in [PAGES[0], *(ROOT / f"docs/{name}.md" for name in RUNNABLE)]:
        for argv in commands(page):
            if "google" in " ".join(argv):  # tests/peers runs these.
                continue
            if "--keep" in argv:
                argv[argv.index("--keep") + 1] = "1"
            with Path("corpus/test.en").open() as stdin:
                monkeypatch.setattr(sys, "stdin", stdin)
                status, _, err = cli(*argv)
            assert status == 0, f"{argv}: {err}"
        exec("\n".join(blocks(page, "python")), {})

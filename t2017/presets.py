"""From a preset or a config file, with overrides, to a checked `Config`."""

import contextlib
import dataclasses
import runpy
import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from t2017.config import Config, assign, find_field, set_by_init
from t2017.errors import UserError

if TYPE_CHECKING:
    from ml_collections import ConfigDict

PRESETS = {path.stem: path for path in sorted((Path(__file__).parent / "configs").glob("[!_]*.py"))}
BOOLEANS = {"true": True, "false": False, "1": True, "0": False}


class Published(NamedTuple):
    """A paper's figures for a variant."""

    perplexity: float
    bleu: float
    millions: int | None = None  # Of parameters.


class Variant(NamedTuple):
    """One row of a sweep."""

    name: str
    overrides: Mapping[str, Any]
    paper: Published | None = None


def defaults() -> "ConfigDict":
    """Every field at its default, locked against misspelt names."""
    from ml_collections import ConfigDict

    values = dataclasses.asdict(Config())
    values["model"].update(d_k=0, d_v=0, kv_heads=0)  # So that they follow d_model and heads.
    return ConfigDict(values).lock()


def load_config(name: str, overrides: Mapping[str, Any] | None = None) -> Config:
    """The preset or file `name`, with `overrides` such as `{"model.d_model": 256}` applied."""
    from ml_collections import ConfigDict

    with _config_file(name) as defined:
        values = ConfigDict(defined.get("get_config", _undefined)()).to_dict()
    return _overridden(values, overrides or {})


def with_overrides(config: Config, overrides: Mapping[str, Any]) -> Config:
    return _overridden(dataclasses.asdict(config), overrides)


def _overridden(values: dict[str, Any], overrides: Mapping[str, Any]) -> Config:
    for dotted, value in overrides.items():
        assign(values, dotted, parse_value(dotted, value))
    config = Config.from_dict(values)
    if config.init_from and (fixed := [name for name in overrides if set_by_init(name)]):
        raise UserError(f"init_from decides {fixed[0]}. Leave that field out.")
    return config


def load_variants(name: str, config: Config) -> list[Variant]:
    """The variants of `config` that the file's `get_sweep` lists, if it has one."""

    def as_variant(entry: Variant | Mapping[str, Any]) -> Variant:
        if isinstance(entry, Variant):
            return entry
        return Variant(",".join(f"{field}={value}" for field, value in entry.items()), entry)

    with _config_file(name) as defined:
        return list(map(as_variant, defined["get_sweep"](config) if "get_sweep" in defined else []))


@contextlib.contextmanager
def _config_file(name: str) -> Iterator[dict[str, Any]]:
    """What the file defines. An error in the block is reported as a mistake in the file."""
    path = PRESETS.get(name, Path(name).expanduser())
    if path.suffix != ".py" or not path.is_file():
        raise UserError(
            f"There is no config {name}. Give a Python file or a preset: {', '.join(PRESETS)}."
        )
    try:
        yield runpy.run_path(str(path))
    except Exception as error:  # The user's own code: anything can go wrong in it.
        frames = traceback.extract_tb(error.__traceback__)
        where = "".join([f", line {at.lineno}" for at in frames if at.filename == str(path)][-1:])
        raise UserError(f"{name}{where}: {' '.join(str(error).split())}") from error


def _undefined() -> None:
    raise UserError("a config file must define get_config(), which returns a ConfigDict.")


def parse_value(name: str, text: Any) -> Any:
    """A flag's text as the field's type. Text that is not one is left for `check` to refuse."""
    kind: Any = find_field(name).type
    if not isinstance(text, str):
        return text
    try:
        return BOOLEANS.get(text.lower(), text) if kind is bool else kind(text)
    except ValueError:
        return text

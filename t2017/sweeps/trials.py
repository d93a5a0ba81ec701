"""From a sweep's definition to the list of runs to make."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from t2017.config import Config
from t2017.data.sizing import choose
from t2017.errors import UserError
from t2017.presets import Variant, load_config, load_variants, parse_value


@dataclass(frozen=True)
class Trial:
    variant: Variant
    config: Config

    @property
    def folder(self) -> str:
        return quote(f"{self.variant.name},seed={self.config.seed}", safe="=,")


def list_trials(
    sweep: str,
    overrides: Mapping[str, Any],
    base: str | None = None,
    grid: Mapping[str, Sequence[Any]] | None = None,
    seeds: Sequence[int] = (),
) -> list[Trial]:
    """Each variant of `sweep`, at each point of `grid`, with each seed.

    The variants start from the preset `base`, if given, and otherwise from the sweep's own config.
    """
    base, grid = base or sweep, grid or {}
    # Chosen once, so that the runs differ only in what the sweep varies.
    overrides = {**overrides, **choose(load_config(base, overrides), planning=True)}
    variants = load_variants(sweep, load_config(base, overrides))
    if not (variants or grid or seeds):
        raise UserError(f"{sweep} defines no get_sweep(), so give --grid or --seeds.")
    grid = {field: [parse_value(field, x) for x in values] for field, values in grid.items()}
    points = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    trials = []
    for variant, point in itertools.product(variants or [Variant("", {})], points):
        names = [variant.name, *(f"{field}={value}" for field, value in point.items())]
        if twice := point.keys() & {*variant.overrides, *(["seed"] if seeds else [])}:
            raise UserError(f"The sweep already varies {min(twice)}. Take it out of --grid.")
        fields = {**variant.overrides, **point}
        combined = Variant(",".join(filter(None, names)) or "base", fields, variant.paper)
        for seed in [{"seed": seed} for seed in seeds] or [{}]:
            trials.append(Trial(combined, load_config(base, {**overrides, **fields, **seed})))
    folders = [trial.folder for trial in trials]
    if repeated := [folder for folder in folders if folders.count(folder) > 1]:
        raise UserError(f"The sweep has two runs named {repeated[0]}. Remove or rename one.")
    return trials

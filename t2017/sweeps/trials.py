"""From a sweep's definition to the list of runs to make."""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote

from t2017.config import Config, DataConfig
from t2017.data.sizing import automatic_fields, choose
from t2017.errors import UserError
from t2017.presets import Variant, load_config, load_variants, parse_value, with_overrides
from t2017.runs.directory import Run


@dataclass(frozen=True)
class Trial:
    variant: Variant
    config: Config

    @property
    def folder(self) -> str:
        return quote(f"{self.variant.name},seed={self.config.seed}", safe="=,")

    def run_in(self, workdir: str) -> Run:
        return Run(f"{workdir.rstrip('/')}/{self.folder}")


def list_trials(
    sweep: str,
    overrides: Mapping[str, Any],
    base: str | None = None,
    grid: Mapping[str, Sequence[Any]] | None = None,
    seeds: Sequence[int] = (),
    workdir: str = "",
) -> list[Trial]:
    """Each variant of `sweep`, at each point of `grid`, with each seed.

    The variants start from the preset `base`, if given, and otherwise from the sweep's own config.
    Automatic sizes are chosen once for each corpus, and a run in `workdir` keeps its own.
    """
    base, grid = base or sweep, grid or {}
    grid = {field: [parse_value(field, x) for x in values] for field, values in grid.items()}
    start = load_config(base, overrides)

    @functools.cache
    def sizes(data: DataConfig, init_from: str) -> dict[str, Any]:
        return choose(replace(start, data=data, init_from=init_from), planning=True)

    def trial_of(variant: Variant, seed: Mapping[str, int]) -> Trial:
        trial = Trial(variant, load_config(base, {**overrides, **variant.overrides, **seed}))
        config, names = trial.config, automatic_fields(trial.config)
        if workdir and (run := trial.run_in(workdir)).exists():
            values = {name: run.description()[0].value(name) for name in names}
        else:
            values = {k: v for k, v in sizes(config.data, config.init_from).items() if k in names}
        return Trial(variant, with_overrides(config, values))

    def trials_from(config: Config) -> list[Trial]:
        if not ((variants := load_variants(sweep, config)) or grid or seeds):
            raise UserError(f"{sweep} defines no get_sweep(), so give --grid or --seeds.")
        each_seed = [{"seed": seed} for seed in seeds] or [{}]
        return [trial_of(x, seed) for x in _crossed(variants, grid, seeds) for seed in each_seed]

    chosen = sizes(start.data, start.init_from)
    first = trials_from(with_overrides(start, chosen))[0]
    if workdir and first.run_in(workdir).exists():  # Variants may be ratios of what it began with.
        chosen |= {x: first.config.value(x) for x in chosen if x not in first.variant.overrides}
    trials = trials_from(with_overrides(start, chosen))
    folders = [trial.folder for trial in trials]
    if repeated := [folder for folder in folders if folders.count(folder) > 1]:
        raise UserError(f"The sweep has two runs named {repeated[0]}. Remove or rename one.")
    return trials


def _crossed(
    variants: list[Variant], grid: Mapping[str, Sequence[Any]], seeds: Sequence[int]
) -> Iterator[Variant]:
    points = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    for variant, point in itertools.product(variants or [Variant("", {})], points):
        names = [variant.name, *(f"{field}={value}" for field, value in point.items())]
        if twice := point.keys() & {*variant.overrides, *(["seed"] if seeds else [])}:
            raise UserError(f"The sweep already varies {min(twice)}. Take it out of --grid.")
        name = ",".join(filter(None, names)) or "base"
        yield Variant(name, {**variant.overrides, **point}, variant.paper)

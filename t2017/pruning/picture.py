"""BLEU against the heads kept, and the roles of those heads."""

import io
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

ROLES = {  # The study's colours, in the order in which heads are lined up.
    "positional": ("#7b4fb5", "positional"),
    "syntactic": ("#2e9460", "syntactic"),
    "rare": ("#f2c230", "rare words"),
    "": ("#dde1e7", "no role found"),
}


def draw_pruning(result: dict[str, Any], file_type: str) -> bytes:
    rows = len(result["models"])
    figure = Figure(figsize=(9, 5.4 + 0.4 * rows), layout="constrained")
    above, below = figure.subplots(2, height_ratios=[4.2, 0.4 * rows])
    _curves(above, result)
    _roles(below, result["models"])
    picture = io.BytesIO()
    figure.savefig(picture, format=file_type, dpi=130)
    return picture.getvalue()


def _curves(axes: Axes, result: dict[str, Any]) -> None:
    curves, models = result["curves"], result["models"]
    by_importance = dict(zip(curves["kept"], curves["importance"], strict=True))
    pruned = {model["kept"]: model["bleu"] for model in models}
    if result["method"] == "gates":
        axes.plot([*pruned], [*pruned.values()], "o-", color="#c8452f", label="gates, fine-tuned")
    else:
        by_importance = dict(sorted((by_importance | pruned).items()))
    for point in pruned.items():
        axes.annotate(f"{point[1]:.1f}", point, (0, 7), textcoords="offset points", ha="center")
    axes.plot(
        [*by_importance], [*by_importance.values()], "s-", color="#2563a8", ms=4,
        label="by importance, no training",
    )  # fmt: skip
    random = np.array(curves["random"])
    label = f"at random, no training (mean and range of {len(random)})"
    axes.plot(curves["kept"], random.mean(axis=0), "--", color="#6b7280", label=label)
    axes.fill_between(
        curves["kept"], random.min(0), random.max(0), color="#6b7280", alpha=0.15, lw=0
    )
    what = "encoder heads" if result["heads"] == "encoder" else "heads"
    axes.set(xlabel=f"{what} kept", ylabel="sacreBLEU")
    axes.margins(y=0.12)
    axes.set_xlim(1.04 * models[0]["kept"], 0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_title(result["measured"], fontsize="small", color="#555555", loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.legend(frameon=False, loc="lower left")


def _roles(axes: Axes, models: list[dict[str, Any]]) -> None:
    """A head with two roles has both colours."""
    for row, model in enumerate(models):
        heads = [head["roles"] or [""] for head in model["heads"]]
        for column, roles in enumerate(sorted(heads, key=lambda x: [*map([*ROLES].index, x)])):
            for part, role in enumerate(roles):
                height = 0.8 / len(roles)
                top = row - 0.4 + part * height
                axes.bar(column, height, 0.86, top, color=ROLES[role][0])
    axes.set_yticks(range(len(models)), [f"{model['kept']} heads" for model in models])
    axes.set(xticks=[], ylim=(len(models) - 0.5, -0.5), xlim=(-0.7, models[0]["kept"] - 0.3))
    axes.set_title("Roles of the heads kept", loc="left", fontsize="medium")
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    patches = [Patch(color=colour, label=label) for colour, label in ROLES.values()]
    axes.legend(
        handles=patches, ncols=4, frameon=False, loc="upper center", bbox_to_anchor=(0.5, 0)
    )

"""The learning-curve picture."""

import io
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

LOSSES = {  # Key in a row: label, colour, line style.
    "loss": ("training, smoothed", "tab:blue", "-"),
    "nll": ("training, unsmoothed", "tab:blue", ":"),
    "valid_loss": ("validation, smoothed", "tab:orange", "-"),
    "valid_nll": ("validation, unsmoothed", "tab:orange", ":"),
}


def draw_curves(rows: list[dict[str, Any]]) -> bytes:
    """Loss and, if there has been a validation, BLEU against the step, as a PNG."""
    validated = [row for row in rows if "valid_bleu" in row]
    panels = 2 if validated else 1
    figure = Figure(figsize=(5.5 * panels, 4), layout="constrained")
    axes = figure.subplots(1, panels, sharex=True, squeeze=False)[0]
    for key, (label, colour, style) in LOSSES.items():
        if points := [(row["step"], row[key]) for row in rows if key in row]:
            marker = "o" if key.startswith("valid") or len(points) == 1 else None
            axes[0].plot(
                *zip(*points, strict=True), label=label, color=colour, ls=style, marker=marker
            )
    axes[0].set(title="Cross-entropy", ylabel="nats a target token")
    axes[0].legend(frameon=False)
    if validated:
        points = [(row["step"], row["valid_bleu"]) for row in validated]
        axes[1].plot(*zip(*points, strict=True), color="tab:orange", marker="o")
        axes[1].set(
            title="Validation sacreBLEU, greedy", ylim=(0, 1 + 1.08 * max(y for _, y in points))
        )
        axes[1].set_ylabel(validated[-1]["valid_bleu_signature"], fontsize="x-small")
    for panel in axes:
        panel.set(xlabel="step", xlim=(0, None))
        panel.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        panel.grid(alpha=0.3)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=120)
    return picture.getvalue()

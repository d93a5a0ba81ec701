"""The paper's table 3, as a sweep. Its changes are ratios, so `--base` scales it to any preset.

t2017 sweep --config variations --workdir runs/variations
"""

from ml_collections import ConfigDict

from t2017.config import Config
from t2017.configs import base
from t2017.presets import Published, Variant


def get_config() -> ConfigDict:
    return base.get_config()


def get_sweep(config: Config) -> list[Variant]:
    m, smoothing = config.model, config.train.label_smoothing

    def counts(count: int) -> dict[str, int]:  # Grouped heads keep the size of their groups.
        groups = {"model.kv_heads": max(1, count * m.kv_heads // m.heads)}
        return {"model.heads": count, **(groups if m.kv_heads < m.heads else {})}

    def heads(count: int) -> dict[str, int]:  # At constant computation.
        count = max(1, count)
        widths = {"model.d_k": m.heads * m.d_k // count, "model.d_v": m.heads * m.d_v // count}
        return counts(count) | widths

    def depth(sixths: int) -> dict[str, int]:
        stacks = {"encoder": m.encoder_layers, "decoder": m.decoder_layers}
        return {f"model.{name}_layers": max(1, round(n * sixths / 6)) for name, n in stacks.items()}

    def width(ratio: float) -> dict[str, int]:
        return {f"model.{x}": round(getattr(m, x) * ratio) for x in ("d_model", "d_k", "d_v")}

    big = {
        "model.d_model": 2 * m.d_model,
        "model.d_ff": 2 * m.d_ff,
        **counts(2 * m.heads),
        "model.dropout": round(min(3 * m.dropout, 0.5), 6),
        "train.steps": 3 * config.train.steps,
    }
    return [
        Variant("base", {}, Published(4.92, 25.8, 65)),
        Variant("A1", heads(1), Published(5.29, 24.9)),
        Variant("A2", heads(m.heads // 2), Published(5.00, 25.5)),
        Variant("A3", heads(m.heads * 2), Published(4.91, 25.8)),
        Variant("A4", heads(m.heads * 4), Published(5.01, 25.4)),
        Variant("B1", {"model.d_k": max(1, m.d_k // 4)}, Published(5.16, 25.1, 58)),
        Variant("B2", {"model.d_k": max(1, m.d_k // 2)}, Published(5.01, 25.4, 60)),
        Variant("C1", depth(2), Published(6.11, 23.7, 36)),
        Variant("C2", depth(4), Published(5.19, 25.3, 50)),
        Variant("C3", depth(8), Published(4.88, 25.5, 80)),
        Variant("C4", width(0.5), Published(5.75, 24.5, 28)),
        Variant("C5", width(2), Published(4.66, 26.0, 168)),
        Variant("C6", {"model.d_ff": m.d_ff // 2}, Published(5.12, 25.4, 53)),
        Variant("C7", {"model.d_ff": m.d_ff * 2}, Published(4.75, 26.2, 90)),
        Variant("D1", {"model.dropout": 0.0}, Published(5.77, 24.6)),
        Variant("D2", {"model.dropout": 2 * m.dropout}, Published(4.95, 25.5)),
        Variant("D3", {"train.label_smoothing": 0.0}, Published(4.67, 25.3)),
        Variant("D4", {"train.label_smoothing": 2 * smoothing}, Published(5.47, 25.7)),
        Variant("E", {"model.positions": "learned"}, Published(4.92, 25.7)),
        Variant("big", big, Published(4.33, 26.4, 213)),
    ]

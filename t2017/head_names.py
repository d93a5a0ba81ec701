"""How attention heads are named: `encoder:0:3` is head 3 of the encoder's first layer."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from t2017.errors import UserError

KINDS = ("encoder", "decoder", "cross")


class Head(NamedTuple):
    """Layers and heads count from 0. A head keeps its number when others are removed."""

    kind: str
    layer: int
    head: int

    def __str__(self) -> str:
        return f"{self.kind}:{self.layer}:{self.head}"


def module_of(kind: str, layer: int) -> tuple[str, str]:
    """The path of an attention sub-layer, among parameters and among activations."""
    stack = "encoder" if kind == "encoder" else "decoder"
    return f"{stack}_{layer}", "cross_attention" if kind == "cross" else "self_attention"


def select_heads(names: str | Iterable[str | Head], known: Sequence[Head]) -> list[Head]:
    """The `known` heads that match any name. A part that is `*`, or left off, matches all."""
    text = names if isinstance(names, str) else " ".join(map(str, names))
    chosen: set[Head] = set()
    for name in re.findall(r"[^\s,]+", text):
        parts = name.lower().split(":")
        matches = [
            head
            for head in known
            if len(parts) <= len(head)
            and all(part in ("*", str(value)) for part, value in zip(parts, head, strict=False))
        ]
        if not matches:
            example = f", such as {known[-1]}" if known else ""
            raise UserError(
                f"The model has no head {name}. Give KIND:LAYER:HEAD{example}. The kinds are "
                f"{', '.join(KINDS)}, numbers count from 0, and * stands for all."
            )
        chosen.update(matches)
    return [head for head in known if head in chosen]

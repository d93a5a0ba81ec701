"""The result of a study of heads: as arrays, as JSON and as a page."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from t2017.analysis.examples import Example
from t2017.analysis.pages import Page, packed_weights
from t2017.files import AnyPath, replacing
from t2017.head_names import KINDS, Head

FILES = ("heads.json", "report.html")


@dataclass(frozen=True, repr=False)
class HeadReport(Page):
    heads: list[dict[str, Any]]  # The rows of heads.json.
    examples: list[dict[str, list[Example]]]  # For each row, by what they show.
    baselines: dict[str, dict[str, float]]  # By relation.
    notes: list[str]  # What was used, and what was left out.
    width: int  # Heads to a layer, before any pruning.

    script = "heads"

    def array(self, figure: str, kind: str = "encoder") -> Float[np.ndarray, "layers heads"]:
        """One of the rows' numbers, such as "relevance", for a kind. A pruned head has NaN."""
        rows = [row for row in self.heads if row["kind"] == kind]
        values = np.full((max((row["layer"] for row in rows), default=-1) + 1, self.width), np.nan)
        for row in rows:
            values[row["layer"], row["head"]] = (row | row.get("ablation", {}))[figure]
        return values

    def save(self, folder: AnyPath) -> None:
        with replacing(Path(folder, FILES[0])) as file:
            file.write(json.dumps(self._summary(), indent=1).encode() + b"\n")
        self.write_page(Path(folder, FILES[1]))

    def page_data(self) -> dict[str, Any]:
        def shown(example: Example) -> dict[str, Any]:
            return example._asdict() | {"attention": packed_weights(example.attention)}

        examples = [{k: [*map(shown, v)] for k, v in of.items()} for of in self.examples]
        labels = [role_labels(row) for row in self.heads]
        return self._summary() | {"examples": examples, "labels": labels, "width": self.width}

    def __str__(self) -> str:
        lines = [
            f"  {Head(row['kind'], row['layer'], row['head'])!s:<15}{', '.join(labels)}"
            for kind in KINDS
            for row in self.heads
            if row["kind"] == kind and (labels := role_labels(row))
        ]
        count = f"{len(lines)} of {len(self.heads)} heads have a role{':' if lines else '.'}"
        return "\n".join([*self.notes, count, *lines])

    def _summary(self) -> dict[str, Any]:
        return {"heads": self.heads, "baselines": self.baselines, "notes": self.notes}


def role_labels(row: dict[str, Any]) -> list[str]:
    offset = row["offset"]
    position = [] if offset is None else [f"position {offset:+}" if offset else "itself"]
    return [*position, *["rare words"] * ("rare" in row["roles"]), *row["relations"]]

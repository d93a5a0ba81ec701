"""The record of a run: metrics.jsonl, TensorBoard and the learning curves."""

import json
import shutil
import tempfile
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tensorboardX import SummaryWriter

from t2017.data.text import clean
from t2017.errors import UserError
from t2017.runs.directory import Run, write_file
from t2017.training.curves import draw_curves
from t2017.training.step import Outcome
from t2017.training.validation import Validation


@dataclass
class Tally:
    """Running counts. They go into checkpoints, so that a resumed run logs the same rows."""

    tokens: int = 0
    recent_tokens: int = 0  # Since the last row, as are the next three.
    recent_loss: float = 0.0
    recent_nll: float = 0.0
    recent_seconds: float = 0.0

    def add(self, outcome: Outcome, seconds: float) -> None:
        self.tokens += int(outcome.sums.tokens)
        self.recent_tokens += int(outcome.sums.tokens)
        self.recent_loss += float(outcome.sums.loss)
        self.recent_nll += float(outcome.sums.nll)
        self.recent_seconds += seconds

    def take_row(self, step: int, outcome: Outcome) -> dict[str, Any]:
        """The row for the updates since the last one."""
        row = {
            "step": step,
            "loss": self.recent_loss / self.recent_tokens,
            "nll": self.recent_nll / self.recent_tokens,
            "learning_rate": float(outcome.learning_rate),
            "gradient_norm": float(outcome.gradient_norm),
            "tokens": self.tokens,
            "tokens_per_second": self.recent_tokens / self.recent_seconds,
            "time": time.time(),
        }
        vars(self).update(vars(Tally(self.tokens)))
        return row


def read_metrics(run: Run) -> list[dict[str, Any]]:
    """Every complete row. A kill can leave the last line unfinished."""
    content = run.metrics_file.read_bytes() if run.metrics_file.exists() else b""
    try:
        return [json.loads(line) for line in content.split(b"\n")[:-1]]
    except ValueError as error:
        raise UserError(f"{run.metrics_file} is damaged. Copy it again, or remove it.") from error


class Metrics:
    """Writes one row a step. Rows after `resumed_at` are dropped: those updates will be redone."""

    def __init__(self, run: Run, resumed_at: int) -> None:
        self._run = run
        self._rows = [row for row in read_metrics(run) if row["step"] <= resumed_at]
        self._write_rows()
        # An object store cannot append, so there the files grow locally and `flush` uploads them.
        self._staging = Path(tempfile.mkdtemp()) if run.remote else None
        folder = self._staging or run.tensorboard
        self._board = SummaryWriter(str(folder), purge_step=resumed_at + 1, flush_secs=10)

    def write(self, row: dict[str, Any], validation: Validation | None) -> None:
        step = row["step"]
        for name in sorted(row.keys() - {"step", "time"}):
            self._board.add_scalar(f"train/{name}", row[name], step)
        if validation:
            for name, value in validation.scores.items():
                self._board.add_scalar(f"valid/{name}", value, step)
            # Indented, TensorBoard shows the text as it is, and not as Markdown.
            self._board.add_text(
                "valid/samples", textwrap.indent(samples(validation), "    "), step
            )
            row = row | {f"valid_{name}": value for name, value in validation.scores.items()}
            row["valid_bleu_signature"] = validation.signature
        self._rows.append(row)
        if not self._staging:
            with self._run.metrics_file.open("a") as file:
                file.write(_line(row))

    def flush(self) -> None:
        """Call before each checkpoint, which must never be ahead of the record."""
        if self._staging:
            self._write_rows()
            self._board.flush()
            for events in self._staging.iterdir():
                write_file(self._run.tensorboard / events.name, events.read_bytes())

    def draw(self) -> None:
        write_file(self._run.curves_file, draw_curves(self._rows))

    def close(self) -> None:
        self._board.close()
        self.flush()
        if self._staging:
            shutil.rmtree(self._staging)

    def _write_rows(self) -> None:
        write_file(self._run.metrics_file, "".join(map(_line, self._rows)).encode())


def samples(validation: Validation) -> str:
    return "\n".join(
        f"  {label:<12}{clean(text)}"
        for sample in validation.samples
        for label, text in zip(("source", "reference", "translation"), sample, strict=True)
    )


def _line(row: dict[str, Any]) -> str:
    return json.dumps(row) + "\n"

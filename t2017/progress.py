"""What a person watching long work sees: a bar on a terminal, and plain lines anywhere else."""

import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

log = logging.getLogger(__name__)

SECONDS_BETWEEN_LINES = 15


class Bar:
    """Draws nothing unless standard error is a terminal and progress is being logged."""

    def __init__(self, total: int | None, text: str) -> None:
        self.visible = sys.stderr.isatty() and log.isEnabledFor(logging.INFO)
        columns = BarColumn(bar_width=None), TextColumn("{task.description}", markup=False)
        self._progress = Progress(*columns, console=Console(stderr=True), refresh_per_second=2)
        self._task = self._progress.add_task(text, total=total)
        if self.visible:
            self._progress.start()

    def update(self, completed: int, text: str) -> None:
        self._progress.update(self._task, completed=completed, description=text)

    def close(self) -> None:
        if self.visible:
            self._progress.stop()


@contextmanager
def quiet(logger: logging.Logger) -> Iterator[None]:
    was, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was


def track[T](
    items: Iterable[T], total: int, doing: str, size: Callable[[T], int] = lambda _: 1
) -> Iterator[T]:
    """`items`, with the share done on show if there are several. Their sizes add up to `total`."""
    if total <= 1:
        yield from items
        return
    said, done = time.monotonic(), 0
    with closing(Bar(total, doing)) as bar:
        for item in items:
            done += size(item)
            bar.update(done, text := f"{doing}: {done / total:.0%}")
            if not bar.visible and time.monotonic() > said + SECONDS_BETWEEN_LINES:
                said = time.monotonic()
                log.info("%s", text)
            yield item

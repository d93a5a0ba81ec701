"""The failures that a user can act on. The command line prints them without a traceback."""

import contextlib
from collections.abc import Iterator


class UserError(ValueError):
    """A mistake in the input or the settings. The message names the cause and the remedy."""


PATH_ERRORS = (PermissionError, FileExistsError, IsADirectoryError, NotADirectoryError)


def about_path(error: OSError) -> UserError:
    """One of PATH_ERRORS, as the mistake that it is."""
    return UserError(f"Cannot use {error.filename}: {error.strerror}. Give another path.")


class TrainingError(RuntimeError):
    """Training cannot go on. The last complete checkpoint is intact."""


class Diverged(TrainingError):
    """The loss or the weights are no longer finite."""


class ExportError(RuntimeError):
    """An export does not compute what its model does."""


@contextlib.contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Around the import of an optional library."""
    try:
        yield
    except ImportError:
        raise UserError(
            f'{purpose} needs the extra {extra}. In a clone, run: pip install ".[{extra}]"'
        ) from None

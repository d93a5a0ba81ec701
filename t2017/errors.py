"""The failures that a user can act on. The command line prints them without a traceback."""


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

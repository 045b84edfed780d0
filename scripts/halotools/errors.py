"""How a command ends badly: one line on standard error, and haloapp's exit statuses."""

import sys
from collections.abc import Callable

STATUS_FAILURE = 1
STATUS_BAD_INPUT = 2
STATUS_WRONG_RESULT = 3
STATUS_INTERRUPTED = 130


class UserError(Exception):
    """Something that the user can put right. The message names the cause and the fix."""

    def __init__(self, message: str, status: int = STATUS_BAD_INPUT) -> None:
        super().__init__(message)
        self.status = status


def run_command(name: str, command: Callable[[], int]) -> int:
    """Returns the command's status, turning expected failures into one line."""
    try:
        return command()
    except UserError as error:
        message, status = str(error), error.status
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        status = STATUS_FAILURE
    except KeyboardInterrupt:
        message, status = "interrupted", STATUS_INTERRUPTED
    print(f"{name}: {' '.join(message.splitlines())}", file=sys.stderr)
    return status

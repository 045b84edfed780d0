"""How a command ends badly: one line on standard error, and haloapp's exit statuses."""

import sys
import traceback
from collections.abc import Callable
from pathlib import Path

from halotools.text import printable

STATUS_FAILURE = 1
STATUS_BAD_INPUT = 2
STATUS_WRONG_RESULT = 3
STATUS_TOO_SLOW = 4
STATUS_INTERRUPTED = 130


class UserError(Exception):
    """Something that the user can put right. The message names the cause and the fix."""

    def __init__(self, message: str, status: int = STATUS_BAD_INPUT) -> None:
        super().__init__(message)
        self.status = status


def _own_fault(error: Exception) -> str:
    package = Path(__file__).parent
    frames = traceback.extract_tb(error.__traceback__)
    last = [frame for frame in frames if Path(frame.filename).is_relative_to(package)][-1]
    place = f"{Path(last.filename).relative_to(package.parent)}:{last.lineno}"
    return f"internal error at {place}: {error!r}; please report it as a bug in these tools"


def run_command(name: str, command: Callable[[], int]) -> int:
    """Returns the command's status, turning any failure into one line."""
    try:
        return command()
    except UserError as error:
        message, status = str(error), error.status
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        status = STATUS_FAILURE
    except KeyboardInterrupt:
        message, status = "interrupted", STATUS_INTERRUPTED
    except MemoryError:
        message, status = "out of memory", STATUS_FAILURE
    except Exception as error:
        message, status = _own_fault(error), STATUS_FAILURE
    print(f"{name}: {printable(' '.join(message.splitlines()))}", file=sys.stderr)
    return status

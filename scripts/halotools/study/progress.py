"""A progress bar on a terminal, and a line per run that also reads well in a batch log."""

import datetime
import shutil
import sys
import time

BAR_WIDTH = 20
ERASE_LINE = "\r\x1b[K"


class Progress:
    def __init__(self, total: int, quiet: bool) -> None:
        self._total, self._done, self._quiet = total, 0, quiet
        self._live = sys.stderr.isatty() and not quiet
        self._start = time.monotonic()

    def _bar(self) -> str:
        filled = "#" * (BAR_WIDTH * self._done // self._total)
        return f"[{filled:.<{BAR_WIDTH}}] {self._done:>{len(str(self._total))}}/{self._total}"

    def _left(self) -> str:
        if self._done in (0, self._total):
            return ""
        seconds = (time.monotonic() - self._start) * (self._total / self._done - 1)
        return f" ({datetime.timedelta(seconds=round(seconds))} left)"

    def begin(self, what: str) -> None:
        if self._live:
            line = f"{self._bar()} {what}{self._left()}"[: shutil.get_terminal_size().columns - 1]
            print(line, end="", file=sys.stderr, flush=True)

    def end(self, outcome: str, failed: bool = False) -> None:
        self._done += 1
        if failed or not self._quiet:
            erase = ERASE_LINE if self._live else ""
            print(f"{erase}{self._bar()} {outcome}{self._left()}", file=sys.stderr, flush=True)

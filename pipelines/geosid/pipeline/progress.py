"""A line for each step on stderr, and while it lasts, what the engine is doing."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

LOG_EVERY_SECONDS = 20

_console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)


def say(message: str) -> None:
    _console.print(message)


@contextmanager
def showing(title: str, progress: Callable[[], str] = str) -> Iterator[None]:
    started, finished, notes = time.monotonic(), threading.Event(), _LastNote()

    def watch(show: Callable[[str], object], every: float) -> None:
        while not finished.wait(every):
            parts = f"{time.monotonic() - started:.0f} s", notes.text, progress()
            show(f"{title}: {', '.join(filter(None, parts))}")

    log = logging.getLogger("geosid")
    level = log.level
    log.setLevel(logging.INFO)
    log.addHandler(notes)
    try:
        with _console.status(Text(title)) as status:
            live = (lambda line: status.update(Text(line)), 0.5)
            how = live if _console.is_terminal else (say, LOG_EVERY_SECONDS)
            threading.Thread(target=watch, args=how, daemon=True).start()
            yield
    finally:
        finished.set()
        log.removeHandler(notes)
        log.setLevel(level)
    say(f"{title}: done in {time.monotonic() - started:.1f} s")


class _LastNote(logging.Handler):
    text = ""

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno < logging.WARNING:
            self.text = record.getMessage()
        elif not logging.root.handlers:  # With any handler, logging no longer prints it itself.
            say(record.getMessage())

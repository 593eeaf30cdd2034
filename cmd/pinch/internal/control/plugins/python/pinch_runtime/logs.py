"""Sends what modules log to pinch's log, and gives their loggers the levels that Salt adds."""

import logging

from . import link

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PROFILE, TRACE, GARBAGE = 15, 5, 1


class Logger(logging.Logger):
    def profile(self, message: object, *args: object, **kwargs: "Any") -> None:
        self.log(PROFILE, message, *args, **kwargs)

    def trace(self, message: object, *args: object, **kwargs: "Any") -> None:
        self.log(TRACE, message, *args, **kwargs)

    def garbage(self, message: object, *args: object, **kwargs: "Any") -> None:
        self.log(GARBAGE, message, *args, **kwargs)

    def _log(self, *args: "Any", **kwargs: "Any") -> None:
        kwargs.pop("once", None)
        level = kwargs.pop("exc_info_on_loglevel", None)
        if level is not None:
            kwargs["exc_info"] = self.isEnabledFor(level)
        super()._log(*args, **kwargs)


class Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            link.log(record.levelno, self.format(record))
        except Exception:
            self.handleError(record)


def install(level: int, for_real_salt: bool) -> None:
    if not for_real_salt:  # That brings a class of its own.
        logging.setLoggerClass(Logger)
        vars(logging).update(PROFILE=PROFILE, TRACE=TRACE, GARBAGE=GARBAGE)
    logging.root.setLevel(level)
    logging.root.addHandler(Handler(level))

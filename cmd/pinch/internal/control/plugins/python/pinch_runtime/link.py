"""The conversation with pinch, on descriptors 3 and 4.

A message is its length in four bytes, and then (kind, news, body). Either end may "ask" while it
answers, so calls nest as a stack. The answer is "ok" or "error". A "log" gets none.
"""

import _thread
import os
import sys
import time

from . import codec, errors, shared

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

INPUT, OUTPUT = 3, 4

operations: "dict[str, Callable[..., object]]" = {}


class Forked(BaseException):
    """Unwinds the request in which this process was forked to serve a host."""


class Link:
    def __init__(self) -> None:
        os.set_inheritable(INPUT, False)
        os.set_inheritable(OUTPUT, False)
        self.pid = os.getpid()
        self.input = open(INPUT, "rb", closefd=False)  # noqa: SIM115
        self.output = open(OUTPUT, "wb", closefd=False)  # noqa: SIM115
        self.writing = _thread.RLock()
        # Whoever holds the floor speaks and listens. It is free only while a request is being carried out.
        self.floor = _thread.allocate_lock()
        self.depth = 0
        self.questions = 0

    def write(self, message: bytearray) -> None:
        with self.writing:
            self.output.write(len(message).to_bytes(4, "big") + message)
            self.output.flush()

    def send(self, kind: str, body: bytearray) -> None:
        # The body is encoded first, since that may run a module's code, and ask.
        head = codec.encode((kind, shared.news(), None))
        self.write(head[:-1] + body)

    def receive(self) -> "tuple[str, Any]":
        length = self.input.read(4)
        if not length:
            raise EOFError("pinch has ended this job")
        kind, news, body = codec.decode(self.input.read(int.from_bytes(length, "big")))
        shared.hear(news)
        return kind, body

    def serve(self) -> None:
        """Answer until pinch hangs up."""
        self.floor.acquire()
        while True:
            self.answer(*self.receive()[1])

    def ask(self, question: bytearray) -> "tuple[str, Any]":
        with self.floor:
            self.questions += 1
            self.send("ask", question)
            kind, body = self.receive()
            while kind == "ask":
                self.answer(*body)
                kind, body = self.receive()
        return kind, body

    def answer(self, operation: str, arguments: "dict[str, Any]") -> None:
        self.depth += 1
        depth = self.depth
        self.floor.release()
        try:
            kind, body = _carry_out(operation, arguments)
        finally:
            self.floor.acquire()
        if os.getpid() != self.pid:
            os._exit(0)  # A module has forked, and its child has come back here.
        while self.depth != depth:  # Another thread's request is above this one.
            self.floor.release()
            time.sleep(0.001)
            self.floor.acquire()
        self.depth -= 1
        self.send(kind, body)


def _carry_out(operation: str, arguments: "dict[str, Any]") -> "tuple[str, bytearray]":
    with errors.Request() as request, shared.OwnTestFlag():
        try:
            answer = "ok", codec.encode(operations[operation](**arguments))
        except Forked:
            raise
        except BaseException as error:
            if errors.interrupted:
                raise
            answer = "error", codec.encode(errors.describe(error))
    if request.unsupported is not None:
        answer = "error", codec.encode(request.unsupported)
    for stream in (sys.__stdout__, sys.__stderr__):  # Python 3.6 buffers their text even under -u.
        if stream and not stream.closed:
            stream.flush()
    return answer


current = Link()


def ask(operation: str, **arguments: object) -> "Any":
    """Have pinch do something. If that fails, raise what one of Salt's functions would."""
    if os.getpid() != current.pid:
        errors.unsupported("calling pinch from a process that a module has forked")
    kind, body = current.ask(codec.encode((operation, arguments)))
    if kind == "error":
        raise errors.from_pinch(body)
    return body


def log(level: int, text: str) -> None:
    if os.getpid() == current.pid:
        current.write(codec.encode(("log", None, (level, text))))
    else:
        print(text, file=sys.stderr)

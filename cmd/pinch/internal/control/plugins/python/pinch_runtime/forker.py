"""On the controller one process loads modules and serves no host. Each host gets a fork of it, so nothing passes between hosts."""

import array
import os
import signal
import socket
import sys

from . import link

CONTROL = 5


def fork() -> None:
    """Take a host's pipes from the control socket, and start a process on them."""
    pipes = array.array("i")
    with socket.fromfd(CONTROL, socket.AF_UNIX, socket.SOCK_STREAM) as control:
        _, [(_, _, data)], _, _ = control.recvmsg(1, socket.CMSG_SPACE(4 * pipes.itemsize))
    pipes.frombytes(data)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    if os.fork() == 0:
        _supervise(*pipes)
    for pipe in pipes:
        os.close(pipe)


def _supervise(requests: int, replies: int, output: int, status: int) -> None:
    """pinch is not the worker's parent, so this process tells it the worker's ID, and then how it ended."""
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for pipe, place in ((requests, link.INPUT), (replies, link.OUTPUT), (output, 1), (output, 2)):
        os.dup2(pipe, place)
    for pipe in (requests, replies, output, CONTROL):
        os.close(pipe)
    worker = os.fork()
    if worker:
        try:
            for pipe in (link.INPUT, link.OUTPUT, 1, 2):
                os.close(pipe)
            os.write(status, b"%d\n" % os.waitpid(worker, 0)[1])
        finally:
            os._exit(0)
    os.setsid()
    os.write(status, b"%d\n" % os.getpid())
    os.close(status)
    if "random" in sys.modules:
        sys.modules["random"].seed()  # Python 3.6 does not do so itself.
    raise link.Forked

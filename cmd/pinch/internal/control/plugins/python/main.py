"""What pinch starts. Any Python can parse this file, so that one which is too old says so."""

import sys

if sys.hexversion < 0x03060000:
    sys.exit("pinch needs Python 3.6 or newer, and this is " + sys.version.split()[0])

import os

if os.path.dirname(__file__) not in sys.path:  # As under PYTHONSAFEPATH.
    sys.path.insert(0, os.path.dirname(__file__))

# PYTHONDONTWRITEBYTECODE keeps a user's folders tidy. This one is a cache, and compiling it would double each start.
tidy, sys.dont_write_bytecode = sys.dont_write_bytecode, False
from pinch_runtime import operations  # noqa: E402

sys.dont_write_bytecode = tidy
sys.path.remove(os.path.dirname(__file__))
operations.main()

"""Functions that are loaded or not, for the cases of salt.utils.decorators.depends."""

import os

from salt.utils.decorators import depends


@depends("os", True)
def met():
    return os.sep


@depends("os", "no_such_library")
def absent():
    return "ran"


@depends("json")
def not_imported():
    return "ran"


@depends(False)
def false():
    return "ran"


@depends(False, fallback_function=lambda: "fallback")
def replaced():
    return "ran"

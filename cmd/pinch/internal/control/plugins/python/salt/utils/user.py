"""The user that pinch runs as."""

import os
import pwd


def get_user() -> str:
    return pwd.getpwuid(os.getuid()).pw_name

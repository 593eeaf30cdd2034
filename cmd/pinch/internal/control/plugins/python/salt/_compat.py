"""Trees import ipaddress from here, because Python 2 had none."""

import ipaddress

__all__ = ["ipaddress"]

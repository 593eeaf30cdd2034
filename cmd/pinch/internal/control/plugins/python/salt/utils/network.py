"""Addresses: those of the host, and arithmetic on any."""

import ipaddress

from pinch_runtime import api

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _ip_version(address: "Any") -> "int | None":
    # Python reads a zone, and refuses leading zeros, only from 3.9 on.
    if isinstance(address, str) and ":" in address:
        bare, _, zone = address.partition("%")
        address = bare if zone and "%" not in zone and "/" not in zone else address
    elif isinstance(address, str) and any(part != "0" and part.startswith("0") for part in address.split(".")):
        return None
    try:
        return ipaddress.ip_address(address).version
    except ValueError:
        return None


def is_ip(ip_addr: object) -> bool:
    return _ip_version(ip_addr) is not None


def is_ipv4(ip_addr: object) -> bool:
    return _ip_version(ip_addr) == 4


def is_ipv6(ip_addr: object) -> bool:
    return _ip_version(ip_addr) == 6


def get_net_size(mask: str) -> int:
    """Gives the prefix length of a netmask such as 255.255.255.0: the place of its last bit that is set."""
    return len("".join(f"{int(octet):08b}" for octet in mask.split(".")).rstrip("0"))


def in_subnet(cidr: str, addr: "str | list[str] | tuple[str, ...] | None" = None) -> bool:
    """Tells whether one of the addresses, by default the host's, is in a network. A network that is not valid is logged, and holds none."""
    try:
        network = ipaddress.ip_network(cidr)
    except ValueError as error:
        import logging

        logging.getLogger(__name__).error("in_subnet: %s", error)
        return False
    if addr is None:
        addr = ip_addrs() + ip_addrs6()
    addresses = addr if isinstance(addr, (list, tuple)) else [addr]
    return any(ipaddress.ip_address(address) in network for address in addresses)


def ip_addrs(interface: "str | None" = None, include_loopback: bool = False, interface_data: object = None) -> "list[str]":
    return _own_addresses("ip_addrs", interface, include_loopback, interface_data)


def ip_addrs6(interface: "str | None" = None, include_loopback: bool = False, interface_data: object = None) -> "list[str]":
    return _own_addresses("ip_addrs6", interface, include_loopback, interface_data)


def _own_addresses(function: str, interface: "str | None", include_loopback: bool, interface_data: object) -> "list[str]":
    if interface_data is not None:
        api.unsupported(f"salt.utils.network.{function}(interface_data=...)")
    return list(api.call("network." + function, interface=interface, include_loopback=include_loopback))


def mac2eui64(mac: str, prefix: "str | None" = None) -> "str | None":
    """Gives the interface identifier for a MAC address or, with a prefix, the whole address. That is None if either is not valid."""
    digits = "".join(character for character in mac.lower() if character not in ".:-")
    # RFC 4291 inverts this bit. Salt sets it, and hosts have addresses that were made so.
    first = int(digits[:2], 16) | 0x02
    digits = f"{first:02x}{digits[2:6]}fffe{digits[6:]}"
    if prefix is None:
        return ":".join(digits[start : start + 4] for start in range(0, len(digits) - 3, 4))
    try:
        network = ipaddress.ip_network(prefix, strict=False)
        return f"{network[int(digits, 16)]}/{network.prefixlen}"
    except (IndexError, ValueError):
        return None

"""Tells what kind of system this is."""

import os
import sys


def is_linux() -> bool:
    return sys.platform.startswith("linux")


def is_darwin() -> bool:
    return sys.platform.startswith("darwin")


def is_freebsd() -> bool:
    return sys.platform.startswith("freebsd")


def is_netbsd() -> bool:
    return sys.platform.startswith("netbsd")


def is_openbsd() -> bool:
    return sys.platform.startswith("openbsd")


def is_sunos() -> bool:
    return sys.platform.startswith("sunos")


def is_aix() -> bool:
    return sys.platform.startswith("aix")


def is_windows() -> bool:
    return sys.platform.startswith("win")


def is_smartos() -> bool:
    return is_sunos() and os.uname().version.startswith("joyent_")


def is_smartos_globalzone() -> bool:
    return is_smartos() and _zone() == "global"


def is_smartos_zone() -> bool:
    return is_smartos() and _zone() != "global"


def _zone() -> str:
    import subprocess

    return subprocess.check_output(["zonename"]).decode().strip()


def is_junos() -> bool:
    return is_freebsd() and os.uname().release.startswith("JNPR")


def is_fedora() -> bool:
    return os.path.exists("/etc/fedora-release")


def is_photonos() -> bool:
    return os.path.exists("/etc/photon-release")


def is_aarch64() -> bool:
    return os.uname().machine == ("arm64" if is_darwin() else "aarch64")


def is_proxy() -> bool:
    """pinch has no proxy minions."""
    return False


def spawning_platform() -> bool:
    """Tells whether multiprocessing starts a fresh interpreter for each process."""
    import multiprocessing

    return multiprocessing.get_start_method() == "spawn"

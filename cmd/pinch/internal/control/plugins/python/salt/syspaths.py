"""Where Salt keeps its files by default. The folders of this job are in __opts__."""

import os

ROOT_DIR = "/"
CONFIG_DIR = "/etc/salt"
LIB_STATE_DIR = CONFIG_DIR
SHARE_DIR = "/usr/share/salt"
CACHE_DIR = "/var/cache/salt"
LOGS_DIR = "/var/log/salt"
PIDFILE_DIR = "/var/run"
SOCK_DIR = "/var/run/salt"
SRV_ROOT_DIR = "/srv"
BASE_FILE_ROOTS_DIR = "/srv/salt"
BASE_PILLAR_ROOTS_DIR = "/srv/pillar"
BASE_MASTER_ROOTS_DIR = "/srv/salt-master"
HOME_DIR = os.path.expanduser("~")

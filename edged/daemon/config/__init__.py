"""The settings of a daemon: the TOML file, under `EDGED_` variables, under flags."""

from edged.daemon.config.load import find_state_dir, load_config, load_run_config
from edged.daemon.config.origins import add_config_flags
from edged.daemon.config.schema import KEYS, Config

__all__ = [
    "KEYS",
    "Config",
    "add_config_flags",
    "find_state_dir",
    "load_config",
    "load_run_config",
]

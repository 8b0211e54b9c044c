"""The command that adds one of gpurep's extras to this installation."""

import shlex
import sys
from importlib.util import find_spec


def install_command(extra: str) -> str:
    """It names this interpreter, whose gpurep stays as it is, wherever that came from.

    A bare `pip` may belong to another Python, and uv's environments have none.
    """
    installer = (
        [sys.executable, "-m", "pip", "install"]
        if find_spec("pip")
        else ["uv", "pip", "install", "--python", sys.executable]
    )
    return shlex.join([*installer, f"gpurep[{extra}]"])

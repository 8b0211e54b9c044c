"""The command that adds one of gpurep's extras to this installation."""

import json
import shlex
from importlib.metadata import PackageNotFoundError, distribution


def install_command(extra: str) -> str:
    """A pip command that names the wheel, folder or repository that gpurep came from."""
    try:
        origin = json.loads(distribution("gpurep").read_text("direct_url.json") or "{}")  # PEP 610
    except PackageNotFoundError:
        origin = {}
    requirement = f"gpurep[{extra}]"
    if vcs := origin.get("vcs_info"):
        requirement += f" @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    elif origin:
        requirement += f" @ {origin['url']}"
    editable = "-e " * origin.get("dir_info", {}).get("editable", False)
    return f"pip install {editable}{shlex.quote(requirement)}"

import subprocess
import sys

import typer

import gpurep
from gpurep.cli import app

COMMANDS = typer.main.get_command(app).commands


def test_help_imports_nothing_heavy():
    code = "import sys, gpurep.cli; print(*{'numpy', 'pandas', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_each_command_is_a_function():
    for name in set(COMMANDS) - {"grs"}:
        assert callable(getattr(gpurep, "import_" if name == "import" else name))


def test_no_option_has_its_own_name_as_metavar():
    """Some Typer releases would then spell the option in capitals: --LOCUS."""
    for command in [*COMMANDS.values(), *COMMANDS["grs"].commands.values()]:
        for option in command.params:
            if option.opts[0].startswith("-"):
                assert (option.metavar or "").lower() != option.name

import subprocess
import sys

import pytest
import typer

import gpurep
from gpurep.cli import app

COMMANDS = typer.main.get_command(app).commands


def test_no_command_imports_anything_heavy_for_its_help():
    names = [*COMMANDS, *(f"grs {name}" for name in COMMANDS["grs"].commands)]
    code = f"""
import sys
from gpurep.cli import app
for name in {names}:
    app([*name.split(), "--help"], standalone_mode=False)
sys.exit(" ".join({{"numpy", "pandas", "numba", "pyarrow"}} & set(sys.modules)) or 0)
"""
    subprocess.run([sys.executable, "-c", code], check=True, stdout=subprocess.DEVNULL)


def test_each_command_is_a_function():
    for name in set(COMMANDS) - {"grs"}:
        assert callable(getattr(gpurep, "import_" if name == "import" else name))


def test_no_option_has_its_own_name_as_metavar():
    """Some Typer releases would then spell the option in capitals: --LOCUS."""
    for command in [*COMMANDS.values(), *COMMANDS["grs"].commands.values()]:
        for option in command.params:
            if option.opts[0].startswith("-"):
                assert (option.metavar or "").lower() != option.name


@pytest.mark.parametrize("kind", ["Clusters", "Classification", "Explanation", "MotifSearch"])
def test_reading_a_folder_without_results_is_a_message(tmp_path, kind):
    with pytest.raises(gpurep.InputError):
        getattr(gpurep, kind).read(str(tmp_path))

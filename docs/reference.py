"""Writes commands.md and api.md from the code: `python docs/reference.py`."""

import inspect
import re
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, get_type_hints

import typer

import gpurep
from gpurep.cli import app, filters, grs, limits
from gpurep.features.encoder import Encoder
from gpurep.motifs.settings import SearchSettings
from gpurep.simulate.settings import Scenario

NOTICE = "<!-- Written by docs/reference.py. Edit the code, and run that again. -->"
LIMITS = list(inspect.signature(limits._limits).parameters)
OPTION_GROUPS = {
    "Limits": LIMITS,
    "Filters": list(inspect.signature(filters.parse_filters).parameters),
    "People": list(inspect.signature(grs.selection).parameters),
}
COMMON_OPTIONS = ("backend", "seed", "force")
MODULES = ("gpurep", "gpurep.grs", "gpurep.features", "gpurep.learn")
SETTINGS = {"gpurep.motifs": SearchSettings, "gpurep.simulate": Scenario}
# Methods that only other modules of gpurep have a use for.
INTERNAL = {"strata", "keeps_samples", "drop", "blocks", "words", "each_lot", "tables", "log_odds"}
INTERNAL |= {"parts"}
OPTION_HEADER = ["| Option | Default | Meaning |", "|---|---|---|"]


def commands_page() -> str:
    shared: dict[str, list[str]] = {}
    sections = []
    for name, command in _commands(typer.main.get_command(app), ""):
        options = {each.name: each for each in command.params if each.opts[0].startswith("-")}
        arguments = [each for each in command.params if each.name not in options]
        usage = [each.metavar or f"[{each.name.upper()}]" for each in arguments]
        for title, names in OPTION_GROUPS.items():
            if options.keys() >= set(names):
                shared.setdefault(title, [_row(command, options[each]) for each in names])
                options = {key: each for key, each in options.items() if key not in names}
                usage.append(f"[{title.lower()}]")
        for option in (options.pop(each) for each in COMMON_OPTIONS if each in options):
            common = shared.setdefault("Common", [])
            common += {_row(command, option)} - set(common)
            usage.append(f"[{option.opts[0]}]")
        rows = [_row(command, each) for each in (*arguments, *options.values())]
        sections += [f"## {name}", "", f"`{' '.join(['gpurep', name, *usage])}`", ""]
        sections += [inspect.cleandoc(command.help), "", *(rows and [*OPTION_HEADER, *rows, ""])]
    opening = ["# Commands", "", NOTICE, "", "## Shared options", ""]
    opening += ["Each command's first line says which of these it takes.", ""]
    for title, rows in sorted(shared.items()):
        opening += [f"### {title}", "", *OPTION_HEADER, *rows, ""]
    return "\n".join(opening + sections)


def _commands(group: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _commands(command, f"{name} ")
        else:
            yield prefix + name, command


def _row(command: Any, option: Any) -> str:
    """Made from the declaration, since each Typer release words its help in its own way."""
    kind = get_type_hints(inspect.unwrap(command.callback)).get(option.name)
    is_choice = isinstance(kind, type) and issubclass(kind, Enum)
    value = "|".join(kind) if is_choice else option.metavar or ""
    flags = [each for each in (*option.opts, *option.secondary_opts) if each.startswith("-")]
    meaning, _, default = option.help.removesuffix("]").partition("  [default: ")
    if option.required:
        default = "required"
    elif not default and option.default is not None and not isinstance(option.default, bool):
        default = str(option.default).strip("[]")
    cells = [f"`{', '.join(flags)} {value}".replace("` ", "`").strip() + "`", default, meaning]
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def api_page() -> str:
    lines = ["# API", "", NOTICE, ""]
    lines += [
        "`<limits>` stands for the arguments of [`gpurep.limits`](#gpureplimits). A `store` is a",
        "`Store` or its path. `backend`, `seed` and `force` are as for the",
        "[commands](commands.md#common). Without `output`, nothing is written.",
        "`import gpurep` reaches every name here; import `gpurep.report.grs` by itself.",
        "",
    ]
    public = {
        f"{module.__name__}.{name}": getattr(module, name)
        for module in map(import_module, MODULES)
        for name in module.__all__
        if callable(getattr(module, name))
    }
    public["gpurep.features.encoder.Encoder"] = Encoder  # whose parameters the encoders share
    seen = set()
    for name, item in public.items():
        if item not in seen:
            seen.add(item)
            lines += _entry(name, item, public)
    return "\n".join(lines)


def _entry(name: str, item: Any, public: dict[str, Any]) -> list[str]:
    lines = [f"## {name}", ""]
    if inspect.isclass(item):
        if item in (gpurep.Store, gpurep.Filters) or hasattr(
            item, "get_params"
        ):  # users make these
            lines += [f"`{_call(item.__name__, item)}`", ""]
        return [*lines, *_prose(item), *_members(item)]
    lines += [f"`{_call(item.__name__, item)}`", "", *_prose(item)]
    if settings := SETTINGS.get(name):
        lines += [f"`{_call(settings.__name__, settings)}`", "", *_prose(settings)[2:]]
    result = inspect.signature(item).return_annotation
    if is_dataclass(result) and result not in public.values():
        summary, *rest = _prose(result)
        names = ", ".join(f"`{each.name}`" for each in fields(result) if each.name not in INTERNAL)
        shown = f"`{result.__name__}`" + f" ({names})" * bool(names)
        lines += [f"Returns {shown}. {summary}", *rest, *_members(result)]
    elif is_dataclass(result):
        home = next(name for name, each in public.items() if each is result)
        lines += [f"Returns [`{result.__name__}`](#{home.replace('.', '').lower()}).", ""]
    return lines


def _call(name: str, item: Any) -> str:
    given = inspect.signature(item).parameters
    is_limited = item is not gpurep.limits and given.keys() >= set(LIMITS)
    parameters = [
        each.replace(annotation=each.empty)
        for key, each in given.items()
        if key != "self" and not (is_limited and key in LIMITS)
    ]
    text = str(inspect.Signature(parameters)).removesuffix(")").replace("<factory>", "{}")
    text = text.replace("slice(None, None, None)", "slice(None)")
    return f"{name}{text}{', <limits>' * is_limited})"


def _prose(item: Any) -> list[str]:
    """A NumPy-style docstring as Markdown."""
    text = re.sub(r"``(.+?)``", r"`\1`", inspect.cleandoc(item.__doc__))
    opening, *parts = re.split(r"\n+(\w+)\n-{3,}\n", text)
    lines = [opening, ""]
    for title, body in zip(parts[::2], parts[1::2], strict=True):
        if title == "Returns":
            lines += [f"Returns: {body.strip()}", ""]
            continue
        lines += ["Attributes:", ""] * (title == "Attributes")
        for names, meaning in re.findall(r"^(\S.*)\n((?: +.*\n?)+)", body, re.MULTILINE):
            lines.append(f"- `{names.replace(', ', '`, `')}`: {' '.join(meaning.split())}")
        lines.append("")
    return lines


def _members(kind: type) -> list[str]:
    lines = []
    for name, member in vars(kind).items():
        member = getattr(member, "__func__", member)
        is_own = inspect.isfunction(member) or isinstance(member, property | cached_property)
        if is_own and member.__doc__ and not name.startswith("_") and name not in INTERNAL:
            shown = _call(name, member) if inspect.isfunction(member) else name
            summary = " ".join(member.__doc__.split("\n\n")[0].split())
            lines.append(f"- `.{shown.replace('cls, ', '')}`: {summary}")
    return lines and ["It has:", "", *lines, ""]


PAGES = {"commands.md": commands_page, "api.md": api_page}

if __name__ == "__main__":
    for page, text in PAGES.items():
        Path(__file__).with_name(page).write_text(text(), encoding="utf-8")

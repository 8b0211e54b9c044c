"""Write outputs so that a failed or killed run harms nothing."""

import errno
import fcntl
import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import Any

from gpurep.errors import InputError
from gpurep.io.tsv import write_table
from gpurep.version import __version__

__all__ = [
    "checksum_of",
    "output_file",
    "output_folder",
    "put_in_place",
    "recorded_paths",
    "refuse_inputs",
    "write_json",
    "write_provenance",
    "write_table",
]

PROVENANCE = "provenance.json"
# Lists the files that gpurep put in a folder: the only ones that --force may delete.
_OWN_FILES = ".gpurep-files"
_WORK = ".gpurep-partial"
JOURNAL = ".gpurep-steps.json"  # the finished steps of work that can be resumed

AnyPath = str | os.PathLike[str]
Draft = Iterator[Any]  # of a Path, or of None where no output was asked for


@contextmanager
def output_file(path: AnyPath | None, *, force: bool, inputs: Iterable[AnyPath] = ()) -> Draft:
    """Yield a temporary path, whose file takes the place of `path` once the block succeeds.

    Without a `path`, yield None.

    Parameters
    ----------
    force
        Replace an existing file.
    inputs
        Files (or stores) that must never be replaced.
    """
    if not path:
        yield None
        return
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"{path} is a folder or a device. Give the name of a file to write.")
    refuse_inputs([Path(path)], inputs)
    _make_folder(target.parent)
    with _workplace(target.with_name(f".{target.name}{_WORK}"), path) as work:
        if target.exists() and not force:
            raise _exists(path)
        draft = work / target.name
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        put_in_place(draft, target)


@contextmanager
def output_folder(
    path: AnyPath | None, *, force: bool, inputs: Iterable[AnyPath] = (), resume: bool = False
) -> Draft:
    """Yield a temporary folder, whose files move into `path` once the block succeeds.

    ``provenance.json`` arrives last, so a folder that has it is finished. Without a `path`, yield
    None.

    Parameters
    ----------
    force
        Write into a folder that is not empty, and delete gpurep's earlier results there.
    inputs
        Files (or stores) that must never be replaced.
    resume
        Keep a temporary folder that has a `JOURNAL` if the block fails, and start from it the next
        time. Where there is a journal, it is for the block to say whether `force` is needed.
    """
    if not path:
        yield None
        return
    folder = Path(path)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{path} is a file. Give the name of a folder to write.")
    if not resume and (begun := folder / _WORK / "work" / JOURNAL).exists():
        if not force:
            raise InputError(
                f"{path} holds an unfinished `gpurep run`. Give that command again to finish it, "
                "choose another output, or add --force to discard it."
            )
        refuse_inputs(begun.parent.rglob("*"), inputs)
    is_new = not folder.exists()
    _make_folder(folder)
    try:
        with _workplace(folder / _WORK, path, resume) as work:
            is_resumed = resume and any((each / JOURNAL).exists() for each in (work, folder))
            if not (force or is_resumed) and any(entry.name != _WORK for entry in folder.iterdir()):
                raise _exists(path)
            earlier = _earlier_results(folder)
            refuse_inputs([folder / name for name in earlier], inputs)
            yield work
            _swap_results(work, folder, earlier)
    finally:
        if is_new:
            with suppress(OSError):
                folder.rmdir()


def refuse_inputs(outputs: Iterable[Path], inputs: Iterable[AnyPath]) -> None:
    """Raise if any output is one of the inputs, under whatever name."""
    existing = [output for output in outputs if output.exists()]
    for source in map(Path, inputs):
        if existing and source.exists() and any(map(source.samefile, existing)):
            raise InputError(f"{source} is an input, and would be replaced. Choose another output.")


def write_provenance(
    folder: AnyPath, command: str, settings: Mapping[str, Any], inputs: Iterable[Any]
) -> None:
    """Record in ``provenance.json`` how a folder's results were made.

    Parameters
    ----------
    inputs
        Paths of files, or stores (whose filters are recorded too).
    """
    record = {
        "version": __version__,
        "command": command,
        "settings": dict(settings),
        "inputs": [_describe_input(source, folder) for source in inputs],
    }
    write_json(record, Path(folder, PROVENANCE), default=_plain)


def checksum_of(path: AnyPath) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_json(record: Any, path: Path, **options: Any) -> None:
    """Write a record as indented UTF-8; `options` are those of `json.dumps`."""
    text = json.dumps(record, indent=2, ensure_ascii=False, **options)
    path.write_text(text + "\n", encoding="utf-8")


def recorded_paths(folder: Path, source: Mapping[str, Any]) -> list[Path]:
    """Where an input in a folder's provenance may be: moved along with it, or where it was."""
    return [folder.resolve() / source.get("relative_path", source["path"]), Path(source["path"])]


def _final_place(path: AnyPath) -> Path:
    """Where something in the temporary folder of `output_folder` will end up."""
    return Path(f"{Path(path).resolve()}/".replace(f"/{_WORK}/work/", "/"))


def _describe_input(source: Any, folder: AnyPath) -> dict[str, Any]:
    path = _final_place(source)
    places = {"path": path, "relative_path": os.path.relpath(path, _final_place(folder))}
    if hasattr(source, "checksum"):
        return places | {"checksum": source.checksum, "filters": source.filters}
    return places | {"checksum": checksum_of(source)}


def _plain(value: Any) -> Any:
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"The folder {folder} cannot be made ({error.strerror}). Choose another output."
        ) from error


def _exists(path: AnyPath) -> InputError:
    return InputError(f"{path} already exists. Choose another output, or add --force.")


@contextmanager
def _workplace(folder: Path, output: AnyPath, resume: bool = False) -> Iterator[Path]:
    """Hold an output's lock, and yield a folder to work in on the output's own file system."""
    folder.mkdir(exist_ok=True)
    lock_path, work = folder / "lock", folder / "work"
    with lock_path.open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # A writer that has just finished unlinks the lock, which then guards nothing.
            is_ours = os.path.samestat(os.fstat(lock.fileno()), lock_path.stat())
        except (BlockingIOError, FileNotFoundError):
            is_ours = False
        if not is_ours:
            raise InputError(f"{output} is being written by another run. Wait for it to finish.")

        def clear() -> None:
            if not (resume and (work / JOURNAL).exists()):
                shutil.rmtree(work, ignore_errors=True)

        try:
            clear()  # what a killed run left
            work.mkdir(exist_ok=True)
            yield work
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise InputError(
                f"{output} could not be written: {os.strerror(error.errno)}. What was there before "
                "is unchanged. Free some space, or write to another disk."
            ) from error
        finally:
            clear()
            lock_path.unlink()
            with suppress(OSError):
                folder.rmdir()


def put_in_place(draft: Path, target: Path) -> None:
    """Replace `target` by `draft` in one step, once that is on the disk."""
    with draft.open("rb") as file:
        os.fsync(file.fileno())
    draft.replace(target)


def _earlier_results(folder: Path) -> set[Path]:
    listing = folder / _OWN_FILES
    names = listing.read_text(encoding="utf-8").splitlines() if listing.exists() else []
    inside = folder.resolve()
    return {Path(name) for name in names if inside in (folder / name).resolve().parents}


def _swap_results(work: Path, folder: Path, earlier: set[Path]) -> None:
    results = {file.relative_to(work) for file in work.rglob("*") if file.is_file()}
    for name in sorted(results - earlier):
        if (folder / name).exists():
            raise InputError(
                f"{folder / name} was not written by gpurep, so it is not replaced. "
                "Move it, or choose another output."
            )

    def claim(names: set[Path]) -> None:
        listing = "".join(f"{name}\n" for name in sorted(names))
        (work / _OWN_FILES).write_text(listing, encoding="utf-8")
        put_in_place(work / _OWN_FILES, folder / _OWN_FILES)

    def provenance_last(names: set[Path]) -> list[Path]:
        return sorted(
            names, key=lambda name: (name == Path(PROVENANCE), name == Path(JOURNAL), name)
        )

    claim(earlier | results)
    for name in reversed(provenance_last(earlier)):
        (folder / name).unlink(missing_ok=True)
        for parent in name.parents[:-1]:
            with suppress(OSError):
                (folder / parent).rmdir()
    for name in provenance_last(results):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        put_in_place(work / name, folder / name)
    claim(results)

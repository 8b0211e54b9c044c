"""Remembers which steps of a run are finished, so that the same command does not repeat them."""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from gpurep.errors import InputError
from gpurep.io.output import JOURNAL, PROVENANCE, put_in_place, write_json
from gpurep.progress import log
from gpurep.version import __version__


@dataclass(frozen=True)
class Entry:
    """A finished step: a digest of all that it depends on, and the `stamp` of each of its files."""

    digest: str
    files: dict[str, list[int] | None]
    seconds: float
    skipped: str | None  # why the step did not apply


def stamp(path: Path) -> list[int] | None:
    """What changes when a file is written to, and stays when it is linked or moved."""
    return [(status := path.stat()).st_size, status.st_mtime_ns] if path.is_file() else None


class Journal:
    """The steps in `work`, which an interrupted run may have begun, and those in `folder`."""

    def __init__(self, work: Path, folder: Path, force: bool) -> None:
        self.work, self.folder = work, folder
        self.is_protected = not force and (folder / PROVENANCE).exists()
        self.begun, self.published = _entries(work), _entries(folder)
        self.entries: dict[str, Entry] = {}
        self.redone: set[str] = set()

    def step(
        self,
        name: str,
        depends: Any,
        outputs: Iterable[str],
        do: Callable[[], str | None],
        *,
        is_result: bool = True,
    ) -> Entry:
        """Call `do`, unless the step was finished before with the same `depends`.

        Parameters
        ----------
        outputs
            The files and folders in `work` that are this step's.
        do
            Returns why the step does not apply, or None.
        is_result
            Whether it takes `force` to replace the step in a finished folder. It always does if
            the step's files were altered there.
        """
        text = json.dumps([__version__, depends], sort_keys=True, default=str)
        digest, paths = hashlib.sha256(text.encode()).hexdigest(), [self.work / o for o in outputs]
        published, begun = self.published.get(name), self.begun.get(name)
        if published and published.digest == digest and self._gather(published, paths):
            entry = published
        elif self.is_protected and (is_result or not self._is_intact(published)):
            raise InputError(
                f"{self.folder} already exists, and its {name} step had other inputs or settings, "
                "or was altered since. Choose another output, or add --force to redo what differs."
            )
        elif begun and begun.digest == digest and self._gather(begun, paths):
            entry = begun
            self.redone.add(name)
        else:
            self.redone.add(name)
            return self._record(name, self._do(name, digest, paths, do))
        log.info("Keeping %s, which is finished", name)
        return self._record(name, entry)

    def tidy(self) -> None:
        """Drop what an interrupted run made for steps that this one does not have."""
        _keep_only([self.work], {self.work / JOURNAL, *self._files(self.entries.values())})
        self._save(self.entries)

    def _do(self, name: str, digest: str, paths: list[Path], do: Callable[[], str | None]) -> Entry:
        log.info("Running %s", name)
        _keep_only(paths, set())
        started, skipped = time.perf_counter(), do()
        files = _files_under(paths)
        for file in files:
            with file.open("rb") as opened:
                os.fsync(opened.fileno())  # so that after a power cut no entry outruns its files
        stamps = {str(file.relative_to(self.work)): stamp(file) for file in files}
        return Entry(digest, stamps, round(time.perf_counter() - started, 2), skipped)

    def _gather(self, entry: Entry, paths: list[Path]) -> bool:
        """Bring an entry's files into `work`. A run that died while publishing has some in each."""
        absent = [name for name, wanted in entry.files.items() if stamp(self.work / name) != wanted]
        if any(stamp(self.folder / name) != entry.files[name] for name in absent):
            return False
        _keep_only(paths, self._files([entry]) - {self.work / name for name in absent})
        for name in absent:
            (self.work / name).parent.mkdir(parents=True, exist_ok=True)
            try:
                (self.work / name).hardlink_to(self.folder / name)
            except OSError:  # the file system has no links
                shutil.copy2(self.folder / name, self.work / name)
        return True

    def _is_intact(self, entry: Entry | None) -> bool:
        return entry is not None and all(
            stamp(self.folder / name) == wanted for name, wanted in entry.files.items()
        )

    def _files(self, entries: Iterable[Entry]) -> set[Path]:
        return {self.work / name for entry in entries for name in entry.files}

    def _record(self, name: str, entry: Entry) -> Entry:
        self.entries[name] = entry
        if self.redone:  # otherwise there is nothing to keep if the run stops here
            self._save(self.begun | self.entries)
        return entry

    def _save(self, entries: dict[str, Entry]) -> None:
        draft = self.work / f"{JOURNAL}.draft"
        write_json({name: asdict(entry) for name, entry in entries.items()}, draft)
        put_in_place(draft, self.work / JOURNAL)


def _entries(folder: Path) -> dict[str, Entry]:
    try:
        records = json.loads((folder / JOURNAL).read_bytes())
        entries = {name: Entry(**record) for name, record in records.items()}
    except (OSError, ValueError, TypeError, AttributeError):  # without a journal, all is redone
        return {}
    names = (Path(name) for entry in entries.values() for name in entry.files)
    return {} if any(name.is_absolute() or ".." in name.parts for name in names) else entries


def _files_under(paths: list[Path]) -> list[Path]:
    return sorted(each for path in paths for each in (path, *path.rglob("*")) if each.is_file())


def _keep_only(paths: list[Path], kept: set[Path]) -> None:
    needed = {parent for file in kept for parent in (file, *file.parents)}
    for path in paths:
        for each in sorted([path, *path.rglob("*")], reverse=True):
            if each not in needed and each.exists():
                each.rmdir() if each.is_dir() else each.unlink()

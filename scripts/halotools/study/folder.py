"""A study's definition, and the folder that holds it with everything it has measured."""

import hashlib
import itertools
import json
import math
import re
import shutil
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from halotools.errors import STATUS_WRONG_RESULT, UserError
from halotools.files import write_file
from halotools.units import plural

DEFINITION, CONFIG_COPY = "study.json", "input.cfg"
STUDY_VERSION = 1
DEFAULT_LAUNCHER = "mpirun -np {ranks}"
MOST_RUNS = 10_000
MOST_RANKS = 10_000_000  # as in haloapp

Settings = dict[str, str]


def setting_words(settings: Settings) -> list[str]:
    return [f"{key}={value}" for key, value in settings.items()]


def _all(kind: type, *values: object) -> bool:
    return all(isinstance(value, kind) for value in values)


def folder_name(varied: Settings) -> str:
    """Readable where the values allow it; otherwise a hash keeps different values apart."""
    if not varied:
        return "all"
    exact = "+".join(f"{key}-{value}" for key, value in varied.items())
    name = re.sub(r"[^a-z0-9_.+-]", "_", exact)[:80]
    return (
        name if name == exact else f"{name}-{hashlib.sha256(ascii(exact).encode()).hexdigest()[:8]}"
    )


@dataclass(frozen=True)
class Record:
    """How one launch ended."""

    status: str  # ok, failed, timeout or running
    reason: str
    exit_status: int | None
    wall_seconds: float
    command: list[str]
    launcher: str = ""  # the template

    @property
    def failed(self) -> bool:
        return self.status not in ("ok", "running")

    @staticmethod
    def read(path: Path) -> "Record | None":
        try:
            record = Record(**json.loads(path.read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return None
        return record if _all(str, record.status, record.reason, record.launcher) else None


@dataclass(frozen=True)
class Launch:
    """One repeat of one rank count on one curve."""

    curve_folder: Path
    varied: Settings
    ranks: int
    repeat: int
    attempt: int = 0  # from 1 for an earlier one, which was set aside

    @property
    def point(self) -> str:
        """What its repeats have in common, as --only takes it."""
        return f"{self.curve_folder.name}/{self.ranks}"

    @property
    def _stem(self) -> Path:
        return self.curve_folder / f"ranks{self.ranks:06d}-repeat{self.repeat}"

    def file(self, extension: str) -> Path:
        return Path(f"{self._stem}{f'.kept/{self.attempt}' * bool(self.attempt)}{extension}")

    def earlier_attempts(self) -> list["Launch"]:
        names = {path.stem for path in Path(f"{self._stem}.kept").glob("*")}
        return [replace(self, attempt=n) for n in sorted(map(int, filter(str.isdecimal, names)))]

    def set_aside(self) -> None:
        """Makes room for another attempt. Call it with the log locked."""
        log, record = self.file(".log"), self.record()
        if record and record.status == "running":  # but the lock was free
            reason = "halostudy was killed during the run, or its host went down"
            self.save(replace(record, status="failed", reason=reason))
        moved = [extension for extension in (".json", ".h5") if self.file(extension).exists()]
        if not moved and not log.stat().st_size:
            return
        last = max((launch.attempt for launch in self.earlier_attempts()), default=0)
        kept = replace(self, attempt=last + 1)
        kept.file(".log").parent.mkdir(exist_ok=True)
        shutil.copyfile(log, kept.file(".log"))  # the lock would move with the file
        for extension in moved:
            self.file(extension).rename(kept.file(extension))
        log.write_bytes(b"")

    def record(self) -> Record | None:
        return Record.read(self.file(".json"))

    def save(self, record: Record) -> None:
        write_file(self.file(".json"), json.dumps(asdict(record), indent=1) + "\n")

    def transport(self) -> str | None:
        """What the first run on this curve that sent a message chose."""
        try:
            return (self.curve_folder / "transport").read_text().strip() or None
        except FileNotFoundError:
            return None

    def claim_transport(self, transport: str) -> None:
        """The first claim stands: batch jobs may finish together."""
        with suppress(FileExistsError), (self.curve_folder / "transport").open("x") as file:
            file.write(transport + "\n")

    def finished(self) -> bool:
        record = self.record()
        return record is not None and record.status == "ok" and self.file(".h5").exists()

    def wrong(self) -> bool:
        """It failed verification. Never tried again unasked: luck would wipe out the evidence."""
        record = self.record()
        return record is not None and record.exit_status == STATUS_WRONG_RESULT

    def pending(self) -> bool:
        return not self.finished() and not self.wrong()

    def __str__(self) -> str:
        ranks = plural(self.ranks, "rank")
        attempt = [f"attempt {self.attempt}"] * bool(self.attempt)
        return ", ".join([*setting_words(self.varied), ranks, f"repeat {self.repeat}", *attempt])


@dataclass
class Study:
    folder: Path
    settings: Settings = field(default_factory=dict)
    vary: dict[str, list[str]] = field(default_factory=dict)
    ranks: list[int] = field(default_factory=list)
    repeats: int = 3
    haloapp: str = ""
    directory: str = ""  # where haloapp starts, so that relative paths keep their meaning
    launcher: str = DEFAULT_LAUNCHER
    ranks_per_node: int | None = None
    timeout: float = 600.0
    config: bytes | None = None  # the user's config file

    def curves(self) -> list[Settings]:
        combinations = itertools.product(*self.vary.values())
        return [dict(zip(self.vary, values, strict=True)) for values in combinations]

    def launches(self) -> list[Launch]:
        """Repeats are spread out in time, so that drift shows as spread and not as scaling.

        The largest run goes first, because it chooses the curve's transport.
        """
        runs = self.repeats * len(self.ranks) * math.prod(map(len, self.vary.values()))
        if runs > MOST_RUNS:
            raise UserError(f"{self.folder} would have {runs:,} runs; the limit is {MOST_RUNS:,}")
        if (most := max(self.ranks, default=0)) > MOST_RANKS:
            raise UserError(f"a run would have {most:,} ranks; the limit is {MOST_RANKS:,}")
        return [
            Launch(self.folder / "runs" / folder_name(varied), varied, ranks, repeat)
            for repeat in range(1, self.repeats + 1 if runs else 0)
            for ranks in sorted(self.ranks, reverse=True)
            for varied in self.curves()
        ]

    def words(self, varied: Settings, config_file: Path | None = None) -> list[str]:
        """haloapp's arguments for one curve."""
        file = [] if self.config is None else [str(config_file or self.folder / CONFIG_COPY)]
        return file + setting_words({"write_fields": "off"} | self.settings | varied)

    def save(self) -> None:
        if self.config is not None:
            write_file(self.folder / CONFIG_COPY, self.config)
        stored: dict[str, Any] = {"study_version": STUDY_VERSION} | asdict(self)
        stored["config"] = self.config is not None
        del stored["folder"]
        write_file(self.folder / DEFINITION, json.dumps(stored, indent=1) + "\n")

    @staticmethod
    def load(folder: Path) -> "Study | None":
        path = folder / DEFINITION
        if not path.exists():
            return None
        try:
            stored = json.loads(path.read_bytes())
            if stored.pop("study_version") > STUDY_VERSION:
                raise UserError(f"{path} is from a newer halostudy; update these tools")
            stored["config"] = (folder / CONFIG_COPY).read_bytes() if stored["config"] else None
            study = Study(folder, **stored)
            if not study.launches():
                raise ValueError
            texts = itertools.chain(study.settings.values(), *study.vary.values())
            if not _all(int, *study.ranks) or not _all(str, study.launcher, study.haloapp, *texts):
                raise TypeError
        except FileNotFoundError as error:
            raise UserError(f"{error.filename} is missing from the study") from error
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise UserError(f"{path} is damaged, or not a file of halostudy") from error
        return study

    def extend(self, earlier: "Study") -> None:
        """Takes in an earlier call's points. Refuses to mix runs of different settings."""
        differences = [
            f"{key} was {earlier.settings.get(key, 'unset')}, now {self.settings.get(key, 'unset')}"
            for key in earlier.settings | self.settings
            if earlier.settings.get(key) != self.settings.get(key)
        ]
        if earlier.config != self.config:
            differences.append("the config file differs")
        if set(earlier.vary) != set(self.vary):
            differences.append(f"it varied {', '.join(earlier.vary) or 'nothing'}")
        if differences:
            raise UserError(
                f"{self.folder} holds another study ({'; '.join(differences)}); "
                "name a new folder with --output"
            )
        self.vary = {
            key: list(dict.fromkeys(values + self.vary[key]))
            for key, values in earlier.vary.items()
        }

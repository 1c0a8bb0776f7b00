"""From a file, an archive or a folder to its tables. A file's first bytes show its format, whatever its name."""

import bz2
import csv
import gzip
import lzma
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePath, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa

from movestate.common.errors import DataError
from movestate.common.limits import (
    ALWAYS_UNPACKED,
    MAX_BYTES,
    MAX_FILES,
    MAX_NESTING,
    MAX_PACKING,
    check_limit,
)
from movestate.io.formats import cefas, nmea
from movestate.io.formats.delimited import read_delimited
from movestate.io.formats.geojson import read_geojson
from movestate.io.formats.layers import read_layers, read_parquet
from movestate.io.formats.markup import read_markup
from movestate.io.formats.motus import read_motus
from movestate.io.formats.parts import Part, Request, decoded
from movestate.io.formats.rdata import read_rdata
from movestate.io.formats.workbook import read_workbook

_Reader = Callable[[Path, Request], list[Part]]
_TEXT_START = rb"(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\0]*"
_READERS: dict[bytes, _Reader] = {
    rb"PAR1[\x10-\x1f]|PAR1$": read_parquet,
    rb"\xd0\xcf\x11\xe0": read_workbook,
    rb"SQLite format 3\0.{52}GP|\0\0\x27\x0a": read_layers,
    rb"SQLite format 3\0": lambda path, _: [Part(read_motus(path.resolve()))],
    rb"RD[XAB][23]\r?\n|[XB]\n[\0-\3]|A\r?\n[23]\r?\n\d{6}\r?\n": read_rdata,
    _TEXT_START + rb"<\0?(\?|!|g\0?p\0?x|k\0?m\0?l|h\0?t\0?m)": read_markup,
    _TEXT_START + rb'\{[\s\0]*"': read_geojson,
}
_UNPACKERS: dict[bytes, Any] = {rb"\x1f\x8b": gzip.open, rb"BZh\d1AY&SY": bz2.open, rb"\xfd7zXZ\0": lzma.open}
_PACKED = re.compile(r"\.(gz|bz2|xz)$", re.IGNORECASE)
# What an archive or a folder is searched for, and what lies beside a shapefile.
_TABLES = re.compile(
    r"\.(csv|tsv|txt|xls[xmb]?|ods|(geo)?parquet|pq|gpx|km[lz]|shp|gpkg|geojson|nmea|rds|rda(ta)?|motus|zip)$",
    re.IGNORECASE,
)
_SIDECARS = (".shx", ".dbf", ".prj", ".cpg")
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, csv.Error, pa.ArrowException)


def open_tables(path: Path, request: Request) -> list[Part]:
    """The tables under a path, each named by its sheet or layer where a file has several, and else by its file."""
    return _Opener(request).open(path, str(path))


@dataclass
class _Opener:
    request: Request
    depth: int = 0
    room: list[int] | None = None
    """The bytes that the outermost archive may still unpack to."""

    def open(self, path: Path, shown: str) -> list[Part]:
        if path.is_dir():
            files = (file.relative_to(path) for file in path.rglob("*") if file.is_file())
            return self._members(path, _tables_among(files, shown), shown)
        try:
            with path.open("rb") as stream:
                head = stream.read(512)
            if unpack := _by_signature(_UNPACKERS, head):
                return self._decompressed(path, unpack, shown)
            if head.startswith(b"PK\3\4"):
                return self._unzipped(path, shown)
            by_suffix = read_layers if path.suffix.lower() == ".dbf" else _read_text
            return self._read(_by_signature(_READERS, head) or by_suffix, path, shown)
        except _DAMAGE as error:
            cause = getattr(error, "strerror", None) or str(error)[:200]
            as_what = " as a Motus database" * (path.suffix.lower() == ".motus")
            raise DataError(f"Cannot read {shown}{as_what}: {cause}.") from error

    def _read(self, read: _Reader, path: Path, shown: str) -> list[Part]:
        try:
            parts = (_READERS[rb"SQLite format 3\0"] if path.suffix.lower() == ".motus" else read)(path, self.request)
        except DataError as error:
            raise DataError(f"{shown}: {error}") from error
        return [replace(part, name=part.name if len(parts) > 1 else path.stem) for part in parts]

    def _members(self, folder: Path, names: list[PurePath], shown: str) -> list[Part]:
        stems = Counter(name.stem for name in names)
        parts = []
        for name in names:
            for part in self.open(folder / name, f"{shown}/{name.as_posix()}"):
                # Files that are all called `gps.csv` are told apart by their folders.
                is_named_by_folder = stems[name.stem] > 1 and part.name == name.stem and name.parent.name
                parts.append(replace(part, name=name.parent.name) if is_named_by_folder else part)
        return parts

    def _inner(self, path: Path, shown: str) -> "_Opener":
        check_limit(self.depth + 1, MAX_NESTING, f"{shown}: Archives within archives", "Unpack it first.")
        return _Opener(self.request, self.depth + 1, self.room or [_allowance(path.stat().st_size)])

    def _spend(self, size: int, shown: str) -> None:
        assert self.room is not None
        self.room[0] -= size
        if self.room[0] < 0:
            raise _too_packed(shown)

    def _decompressed(self, path: Path, unpack: Any, shown: str) -> list[Part]:
        inner = self._inner(path, shown)
        with TemporaryDirectory() as folder:
            plain = Path(folder, _PACKED.sub("", path.name) or "data")
            with path.open("rb") as packed, unpack(packed) as stream, plain.open("wb") as out:
                while block := stream.read(1 << 22):
                    inner._spend(out.write(block), shown)
                    if out.tell() > _allowance(packed.tell()):
                        raise _too_packed(shown)
            return inner.open(plain, shown)

    def _unzipped(self, path: Path, shown: str) -> list[Part]:
        inner = self._inner(path, shown)
        with zipfile.ZipFile(path) as archive, TemporaryDirectory() as folder:
            members = {PurePosixPath(member.filename): member for member in archive.infolist() if not member.is_dir()}
            if any(str(name) == "content.xml" or name.match("xl/workbook.*") for name in members):
                inner._spend(sum(member.file_size for member in members.values()), shown)
                return self._read(read_workbook, path, shown)
            tables = _tables_among(members, shown)
            wanted = [*tables, *(name for name in members if name.suffix.lower() in _SIDECARS)]
            inner._spend(sum(members[PurePosixPath(name)].file_size for name in wanted), shown)
            try:
                # `extract` keeps every member inside the folder, whatever its name.
                places = [Path(archive.extract(members[PurePosixPath(name)], folder)) for name in wanted]
            except (RuntimeError, NotImplementedError) as error:
                raise DataError(f"{shown}: Unzip the archive first: {error}.") from error
            if path.suffix.lower() == ".kmz" and len(tables) == 1:
                places[0] = places[0].rename(places[0].with_stem(path.stem))
            return inner._members(Path(folder), [place.relative_to(folder) for place in places[: len(tables)]], shown)


def _by_signature(choices: dict[bytes, Any], head: bytes) -> Any:
    return next((choice for signature, choice in choices.items() if re.match(signature, head, re.DOTALL)), None)


def _read_text(path: Path, request: Request) -> list[Part]:
    check_limit(path.stat().st_size, MAX_BYTES, "Bytes of text", "Split the file, or drop unused columns.")
    content = decoded(path.read_bytes(), request.encoding).encode()
    head = content[:4096].decode(errors="ignore")
    if len(nmea.SENTENCE.findall(head)) > 1 or nmea.SENTENCE.match(head):
        return nmea.read_nmea(content.decode())
    if cefas.SIGN.search(head):
        return cefas.read_cefas(content.decode(), request)
    return [Part(read_delimited(content, request))]


def _tables_among(files: Iterable[PurePath], shown: str) -> list[PurePath]:
    def is_table(name: PurePath) -> bool:
        is_aside = any(part.startswith((".", "__MACOSX", "~$")) and part != ".." for part in name.parts)
        is_about = name.name.lower().startswith(("readme", "licen", "citation"))
        return bool(_TABLES.search(_PACKED.sub("", name.name))) and not (is_aside or is_about)

    def taken() -> Iterator[PurePath]:
        for count, name in enumerate(filter(is_table, files), 1):
            check_limit(count, MAX_FILES, f"{shown}: Files", "Join them, or read some at a time.")
            yield name

    names = sorted(taken())
    if not names:
        raise DataError(f"{shown}: It holds no file of a format that can be read.")
    # A download from Wildlife Computers has each track among many other tables.
    tracks = {name for name in names if re.fullmatch(r"(.*-)?Locations\.csv", name.name)}
    folders = {name.parent for name in tracks}
    return [name for name in names if name in tracks or name.parent not in folders]


def _allowance(packed: int) -> int:
    return min(MAX_BYTES, max(ALWAYS_UNPACKED, MAX_PACKING * packed))


def _too_packed(shown: str) -> DataError:
    return DataError(
        f"{shown}: It unpacks past the limit of {MAX_PACKING} times its size, or of {MAX_BYTES:,} bytes. "
        "If it is sound, unpack it first, and split what is still too large."
    )

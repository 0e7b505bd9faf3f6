"""The container: an uncompressed zip of ``model.json`` and ``arrays.bin``. No member can exceed the file's size."""

import json
import os
import uuid
import zipfile
from pathlib import Path
from typing import Any

from rformula_nl.exceptions import DataError

FORMAT_NAME, FORMAT_VERSION = "rformula_nl model", 1
MAX_JSON_BYTES = 2**26
_MEMBER_NAMES = ("model.json", "arrays.bin")


def write_archive(path: Path, model: Any, buffer: bytes) -> None:
    """Replace `path` atomically."""
    text = json.dumps({"format": FORMAT_NAME, "version": FORMAT_VERSION, "model": model}, separators=(",", ":"))
    if len(text) > MAX_JSON_BYTES:
        raise DataError(f"The model's description has {len(text):,} bytes; the limit is {MAX_JSON_BYTES:,}.")
    path = path.resolve()
    temporary_path = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with temporary_path.open("xb") as file:
            if path.exists():
                temporary_path.chmod(path.stat().st_mode)
            with zipfile.ZipFile(file, "w") as archive:
                for name, content in zip(_MEMBER_NAMES, (text.encode(), buffer), strict=True):
                    archive.writestr(zipfile.ZipInfo(name), content)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def read_archive(file: Any) -> tuple[Any, bytes]:
    """Return the encoded model and the array buffer of an open binary file."""
    file_size = os.fstat(file.fileno()).st_size
    with zipfile.ZipFile(file) as archive:
        members = [archive.getinfo(name) for name in _MEMBER_NAMES]
        for member, limit in zip(members, (min(file_size, MAX_JSON_BYTES), file_size), strict=True):
            if member.compress_type != zipfile.ZIP_STORED or max(member.file_size, member.compress_size) > limit:
                raise DataError(f"{member.filename} must be uncompressed and at most {limit:,} bytes.")
        document = json.loads(archive.read(members[0]))
        if document["format"] != FORMAT_NAME:
            raise DataError(f"Its format is not {FORMAT_NAME!r}.")
        if document["version"] != FORMAT_VERSION:
            raise DataError(
                f"It has format version {document['version']!r}; expected {FORMAT_VERSION}. Upgrade rformula_nl."
            )
        return document["model"], archive.read(members[1])

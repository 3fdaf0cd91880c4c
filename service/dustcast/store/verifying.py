"""Which files are dustcast's, and whether one is whole. Both go by its name, so a new store needs no entry here."""

import io
import json
import re
import zipfile
import zlib

from dustcast.store.blobs import Blobs
from dustcast.store.segments import Segment

STORED_NAME = re.compile(r"(damaged/)?\w+/v1(/\w[\w.+=-]*)+")
"""Each store has a folder of its own, and in that the version of its format."""

BAD_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)


def stored_files(blobs: Blobs, folder: str | None = None) -> list[str]:
    """Those in a folder, or by default all but the ones that have been set aside."""
    folders = [f"{top}/v1" for top in blobs.names("")] if folder is None else [folder]
    return [name for each in folders for name in blobs.walk(each) if STORED_NAME.fullmatch(name)]


def fault_of(name: str, data: bytes) -> str | None:
    """Why the file is damaged, if it is."""
    if segment := Segment.parse(name):
        return segment.fault(data)
    try:
        if name.endswith(".json"):
            json.loads(data)
        elif name.endswith(".zip") and zipfile.ZipFile(io.BytesIO(data)).testzip():
            return "its checksum is wrong"
    except (*BAD_ZIP, OSError):
        return f"it is not whole {name.rpartition('.')[2].upper()}"
    return None

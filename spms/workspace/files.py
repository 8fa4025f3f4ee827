"""Writing a file so that a crash or a full disk leaves no part of one."""

import uuid
from pathlib import Path


def write_whole(path: Path, data: bytes) -> None:
    """The file gets all of the data, or stays as it was."""
    draft = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)

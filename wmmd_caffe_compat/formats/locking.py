"""Keeping two commands from writing to one place at once."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from wmmd_caffe_compat.errors import InputError

log = logging.getLogger(__name__)

LOCK = ".wmmd.lock"


class BusyError(InputError):
    """Another command holds the lock."""


@contextmanager
def locked_folder(path: Path, name: str = LOCK) -> Iterator[None]:
    """Make the folder, and hold it until the block ends. If it is held already, refuse at once.

    The system frees the lock when its process dies, so the empty file `name` that stays behind
    blocks nothing. Holders of different names do not exclude each other.
    """
    from filelock import FileLock, Timeout

    with ExitStack() as stack:
        try:
            path.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(path / name, blocking=False))
        except Timeout:
            raise BusyError(
                f"{path}: another command is writing there; wait for it to end, or choose another "
                "folder with --out"
            ) from None
        except NotImplementedError:
            log.warning(
                "%s: its file system has no locks, so run one command there at a time", path
            )
        except OSError as error:
            raise InputError(
                f"{path}: cannot write there ({error.strerror}); choose a folder with --out"
            ) from None
        yield

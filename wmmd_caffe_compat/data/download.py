"""Downloads that are verified and never leave a partial file."""

import sys
from collections.abc import Sequence
from pathlib import Path

from wmmd_caffe_compat.errors import InputError


def download(urls: Sequence[str], checksum: str, destination: Path, remedy: str) -> Path:
    """Fetch from the first mirror that gives a file with `checksum`, such as "md5:0c3...".

    A file that is already in place with that checksum is not fetched again.
    """
    import pooch

    pooch.get_logger().setLevel("WARNING")
    faults = []
    for url in urls:
        try:
            pooch.retrieve(
                url,
                checksum,
                fname=destination.name,
                path=destination.parent,
                downloader=pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=30),
            )
        except ValueError:
            faults.append(f"{url}: its checksum is not {checksum}")
        except OSError as error:  # which the HTTP client's errors are too
            faults.append(f"{url}: {type(error).__name__}: {str(error)[:120]}")
        else:
            return destination
    raise InputError("\n  ".join([f"cannot download {destination.name}:", *faults]) + f"\n{remedy}")

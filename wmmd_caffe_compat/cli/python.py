"""Run a pycaffe script as it is: its `import caffe` gives this package."""

import argparse
import logging
import os
import runpy
import sys
from pathlib import Path

from wmmd_caffe_compat.aliases import stand_in_for_caffe
from wmmd_caffe_compat.errors import require

from .running import Parser


def configure(parser: Parser) -> None:
    parser.add_argument("script", metavar="SCRIPT", help="a Python 3 file")
    parser.add_argument("rest", nargs=argparse.REMAINDER, metavar="ARGUMENT", help="for the script")
    parser.set_defaults(command=run_script)


def _passes_glogs_level(record: logging.LogRecord) -> bool:
    """Scripts quieten Caffe by setting this variable themselves."""
    level = os.environ.get("GLOG_minloglevel", "")  # noqa: SIM112
    return not level.isdecimal() or record.levelno >= logging.INFO + 10 * int(level)


def run_script(arguments: argparse.Namespace) -> None:
    script = Path(arguments.script)
    require(script.is_file(), f"{script}: no such file; give the script to run")
    stand_in_for_caffe()
    logger = logging.getLogger("wmmd_caffe_compat")
    for handler in logger.handlers:
        handler.addFilter(_passes_glogs_level)
    before = sys.argv, list(sys.path), logger.propagate
    # argparse would drop a "--" that follows the script's name.
    sys.argv = arguments.words[arguments.words.index(arguments.script, 1) :]
    sys.path.insert(0, str(script.resolve().parent))
    logger.propagate = False  # or a script that sets up logging would show each line twice
    try:
        runpy.run_path(arguments.script, run_name="__main__")
    finally:
        sys.argv, sys.path[:], logger.propagate = before

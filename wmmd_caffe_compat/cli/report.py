"""Write a run's report.html again, also while the run goes on."""

import argparse

from .running import Parser


def configure(parser: Parser) -> None:
    parser.add_argument("folder", metavar="DIR", help="the run's folder")
    parser.set_defaults(command=report)


def report(arguments: argparse.Namespace) -> None:
    from wmmd_caffe_compat.formats.files import find, write_text
    from wmmd_caffe_compat.report.page import report_page
    from wmmd_caffe_compat.solver.folder import REPORT

    folder = find(arguments.folder)
    write_text(folder / REPORT, report_page(folder))
    print(f"Wrote {folder / REPORT}")

"""Taking a table's file apart into ids, labels and features."""

import logging
import os
import re
import zlib
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from wmmd_caffe_compat.data.folders import is_image_name
from wmmd_caffe_compat.data.layout import ColumnRoles, Layout
from wmmd_caffe_compat.data.lists import ImageList, locate_images
from wmmd_caffe_compat.errors import listing, located, require

from .columns import fit_column
from .delimited import SEPARATORS, open_text
from .files import UNREAD_SUFFIXES, read_lines, read_table
from .header import LABEL_NAMES
from .other_rows import refuse_other_rows
from .roles import conventional_labels, find_id, find_label, is_index, labels_of, named
from .spelling import loosely
from .table import Table

log = logging.getLogger(__name__)

MAX_TEXT_FILE_COLUMNS = 5  # a wider source is not searched for its only column of text
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".xlsx", ".xlsm", ".parquet", ".pq", *UNREAD_SUFFIXES)


@dataclass(frozen=True)
class Parts:
    features: Table
    ids: list[str] | None
    labels: np.ndarray | None
    layout: Layout


def _is_table(path: Path) -> bool:
    return Path(path.name.lower().removesuffix(".gz")).suffix in TABLE_SUFFIXES


def _first_lines(path: Path) -> list[str]:
    with suppress(OSError, EOFError, zlib.error), open_text(path) as file:
        file.reconfigure(errors="replace")
        return list(islice(filter(None, map(str.strip, file.read(1 << 16).splitlines())), 20))
    return []


def is_image_list(path: Path) -> bool:
    """Caffe's form, `path label`, or a file so unlike text that its reader should refuse it."""
    lines = _first_lines(path)
    if _is_table(path):
        return bool(lines) and all(
            (found := re.fullmatch(r"([^,;\t|]+) \d+", x)) and is_image_name(found[1])
            for x in lines
        )
    names = [
        re.sub(r'([\s,;]+"?[-+]?\d+(\.\d*)?"?){0,2}[\s,;]*$', "", x[-300:]).strip('"')
        for x in lines
    ]
    are_files = [
        is_image_name(x) or os.path.isfile(x) or os.path.isfile(path.parent / x) for x in names
    ]
    return 2 * sum(are_files) >= len(names) or "\0" in lines[0]


def _read(path: Path, roles: ColumnRoles, layout: Layout | None, labelled: bool) -> Table:
    known = [x for x in (roles.label, roles.id, *roles.drop) if x and not x.isdecimal()]
    known += layout.names if layout and layout.has_header else ()
    if layout and layout.text and not labelled and not _is_table(path):
        cells = re.split(f"[{SEPARATORS}]", "".join(_first_lines(path)[:1]))
        if len(cells) < 2 or loosely(layout.text) not in map(loosely, cells):
            return read_lines(path, layout.text)
    spelled = (roles.label, roles.id, *((layout.label, layout.id) if layout else ()))
    texts = {"id", *LABEL_NAMES[:-1], *(loosely(name) for name in spelled if name)}
    texts |= {f"column {name}" for name in texts}
    return read_table(path, known, lambda name: loosely(name) in texts or is_index(name))


def read_parts(
    path: Path, labelled: bool, roles: ColumnRoles, layout: Layout | None, target: Path | None
) -> Parts:
    """Without a `layout` the table settles its own, and the `target`'s columns may help."""
    table = _read(path, roles, layout, labelled)
    with located(path):
        refuse_other_rows(table)
    if len(table.names) <= 2 and _image_names(table, table.names[0]) and not table.has_header:
        layout = Layout(table.names, table.names[:1], False, *table.names[1:])
    elif layout is None:
        other = _target_columns(table, roles, target)
        with located(path):
            layout = _own_layout(table, labelled, roles, other)
        if layout.label and table.holds_numbers(layout.label) and table.has_header:
            # Its spelling, such as 007, is lost, since it was not known to hold the labels.
            table = _read(path, replace(roles, label=layout.label), None, labelled)
    else:
        with located(path):
            if not table.has_header:
                names = _names_by_position(len(table.names), layout)
                table = replace(table.renamed(names), has_header=layout.has_header)
                if layout.has_header:
                    log.warning(
                        "%s has no header, so its columns count as %s", path, listing(names)
                    )
            layout = _layout_after(layout, table, roles)
    with located(path):
        require(
            layout.label or not labelled, "lacks the column of labels that the first source has"
        )
        ids = table.words(layout.id).tolist() if layout.id else None
        labels = labels_of(table, layout.label, labelled) if layout.label else None
        if not layout.features and layout.id and _image_names(table, layout.id):
            layout = replace(layout, features=[layout.id])
        require(layout.features, f"has no features beside {listing(table.names)}")
        for name in layout.features if labelled else ():
            if not table.holds_numbers(name):
                table.numbers(name)  # so that an unclear decimal mark is refused with its file
    return Parts(table.select(layout.features), ids, labels, layout)


def _target_columns(source: Table, roles: ColumnRoles, target: Path | None) -> Table | None:
    """The target is read for its header only where the source alone leaves the labels open."""
    if roles.label or "label" in map(loosely, source.names) or not source.has_header:
        return None
    if target is None or not target.is_file() or not _is_table(target):
        return None
    return read_table(target, source.names, lambda _: False, start_only=True)


def _own_layout(table: Table, labelled: bool, roles: ColumnRoles, target: Table | None) -> Layout:
    dropped = [named(table, name, "--drop") for name in roles.drop]
    label = named(table, roles.label, "--label") if roles.label else None
    row_id = named(table, roles.id, "--id") if roles.id else find_id(table)
    row_id = None if not roles.id and row_id in (label, *dropped) else row_id
    require(label is None or label not in (row_id, *dropped), f"'{label}' is given two roles")
    if label is None and labelled:
        label = find_label(table, [*dropped, row_id or ""], target)
    elif label is None:
        label = next(iter(conventional_labels(table)), None)
    features = [x for x in table.names if x not in (label, row_id, *dropped) and not is_index(x)]
    text = _only_column(table.select(features)) if labelled else None
    return Layout(table.names, features, table.has_header, label, row_id, text)


def _only_column(features: Table) -> str | None:
    """The one column of words that is not left out, if there is no other."""
    if len(features.names) > MAX_TEXT_FILE_COLUMNS:
        return None
    used = [x for x in features.names if not isinstance(fit_column(x, features, None), str)]
    return used[0] if len(used) == 1 and not features.holds_numbers(used[0]) else None


def _names_by_position(count: int, source: Layout) -> list[str]:
    """A table without a header has the source's columns, less those that are no features."""
    label, others = {source.label}, set(source.names) - set(source.features) - {source.label}
    orders = {
        tuple(name for name in source.names if name not in absent)
        for absent in (set(), label, others, label | others)
    }
    fitting = [order for order in orders if len(order) == count]
    require(
        len(fitting) == 1,
        f"has no header, and it is not clear which of the source's columns its {count} are; "
        f"give it the same features, under their names ({listing(source.features)})",
    )
    return list(fitting[0])


def _layout_after(source: Layout, table: Table, roles: ColumnRoles) -> Layout:
    """The roles in a table that is read after the source. None of them has to be there."""
    found = table.matches(source.names) if table.has_header == source.has_header else {}
    features = {found[name] for name in source.features if name in found}
    spare = table.select([name for name in table.names if name not in features])
    given = spare.matches([x for x in (roles.label, roles.id, *roles.drop) if x])
    label = given.get(roles.label or "") or found.get(source.label or "")
    label = label or next(iter(conventional_labels(spare)), None)
    row_id = given.get(roles.id or "") or found.get(source.id or "")
    if roles.id and not row_id and table.has_header:
        row_id = named(table, roles.id, "--id")
    row_id = row_id or find_id(spare)
    others = {label, row_id, *given.values(), *found.values()} - features
    names = [name for name in table.names if name not in others and not is_index(name)]
    return Layout(table.names, names, table.has_header, label, row_id)


def _image_names(table: Table, name: str) -> list[str]:
    """The column's cells if they all name image files, and else nothing."""
    if table.holds_numbers(name) or not all(map(is_image_name, table.words(name))):
        return []
    return table.words(name).tolist()


def listed_images(path: Path, parts: Parts) -> ImageList | None:
    """If the only feature is the name of an image file, the images are meant."""
    table = parts.features
    if len(table.names) > 1 or not (names := _image_names(table, table.names[0])):
        return None
    first = int(table.place(0).split()[-1])
    lines = list(range(first, first + len(names)))
    return ImageList(path, names, locate_images(path, "", names, lines), lines, None)

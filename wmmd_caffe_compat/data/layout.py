"""The roles of a table's columns: as the user names them, and as they were found in the source."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class ColumnRoles:
    """What --label, --id and --drop say."""

    label: str | None = None
    id: str | None = None
    drop: Sequence[str] = ()

    def __post_init__(self) -> None:
        names = [self.drop] if isinstance(self.drop, str) else self.drop or ()
        object.__setattr__(self, "drop", tuple(names))


NO_ROLES = ColumnRoles()


@dataclass(frozen=True)
class Layout:
    """The source's columns. Targets and new rows are read by it."""

    names: Sequence[str]  # all of them, in the file's order
    features: Sequence[str]
    has_header: bool = True
    label: str | None = None
    id: str | None = None
    text: str | None = None  # the only column in use, which a file of plain lines can stand for

    @classmethod
    def of_width(cls, width: int) -> Self:
        """Unnamed features, which labels may follow."""
        names = [f"column {number + 1}" for number in range(width + 1)]
        return cls(names, names[:-1], False, names[-1])

    def notes(self) -> Iterator[str]:
        if self.label and self.has_header:
            yield f"The labels are the column '{self.label}'."
        if self.id:
            yield f"The column '{self.id}' names the rows."

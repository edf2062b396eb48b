"""CSV files as people and spreadsheets save them: their headings, units, cells and numbers."""

import csv
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice, product
from operator import itemgetter

import numpy as np
import pandas as pd

from tactex.errors import InputError

_HEADER_LINE_LIMIT = 100  # the header must be among the first of this many lines
_CHUNK_SIZE = 20_000  # rows held as text at once
_DELIMITERS = ",;\t| "
_HEADING = re.compile(r"[#%_\s]*(.*?)(?:[(\[]([^(\[]*)[)\]])?", re.DOTALL)
_GROUPED = re.compile(r"[+-]?\d{1,3}([.,'’\s])\d{3}(?:(?:\1\d{3})+|(?:\1\d{3})*(?!\1)[.,]\d+)")
_EMPTY = dict.fromkeys(["", "-", "na", "n/a", "#n/a", "<na>", "none", "null", "\\n"], math.nan)


@dataclass(frozen=True)
class Source:
    """Where rows came from, for messages, and the notes that reading them produced."""

    name: str
    row_term: str = "line"
    notes: list[str] = field(default_factory=list)

    def make_error(self, index: object, cause: str) -> InputError:
        return InputError(f"{self.name}, {self.row_term} {index}: {cause}")

    def reject_rows(self, is_invalid: pd.Series, describe: Callable[[int], str]) -> None:
        """Raise for the first invalid row. `describe` is given its integer position."""
        if is_invalid.any():
            first = int(is_invalid.to_numpy().argmax())
            raise self.make_error(is_invalid.index[first], describe(first))


@dataclass(frozen=True)
class Columns:
    """The columns that one kind of table has. Any others are ignored."""

    required: Sequence[str]
    optional: Sequence[Sequence[str]] = ()  # each group comes whole, or not at all
    units: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # factors to SI
    headings: Mapping[str, Sequence[str]] = field(default_factory=dict)  # in order of preference
    advice: str = ""  # follows the message for a missing column

    @cached_property
    def names(self) -> list[str]:
        return list(chain(self.required, *self.optional))

    @cached_property
    def _spellings(self) -> dict[str, tuple[float, str, str]]:
        """Map each accepted heading, such as `x_mm`, to its rank, column and unit."""
        entries = [
            (rank + bool(unit) / 2, _split_heading(f"{heading} {unit}")[0], name, unit)
            for name in self.names
            for rank, heading in enumerate(self.headings.get(name, [name]))
            for unit in ["", *self.units.get(name, ())]
        ]
        return {key: (rank, name, unit) for rank, key, name, unit in sorted(entries, reverse=True)}

    def match(self, header: Sequence[object]) -> list[tuple[float, str, int, str]]:
        """Return the rank, column, index and unit of each known heading, the preferred first."""
        return sorted(
            (known[0], known[1], index, unit or known[2])
            for index, (stem, unit) in enumerate(map(_split_heading, header))
            if (known := self._spellings.get(stem))
        )

    def locate(self, header: Sequence[object], location: str) -> tuple[dict[str, int], dict]:
        """Return each column's index, and the attributes of a table of those columns.

        They are `factors`, to SI from each stated unit, their `headings`, and the whole `header`.
        """
        indices, ranks, factors = dict[str, int](), dict[str, float](), {}
        for rank, name, index, unit in self.match(header):
            if ranks.setdefault(name, rank) != rank:
                continue
            if indices.setdefault(name, index) != index:
                raise InputError(f"{location}: there are two columns named {name!r}")
            if unit and (units := self.units.get(name)):
                if unit not in units:
                    cause = f"the unit of {header[index]!r} must be one of {', '.join(units)}"
                    raise InputError(f"{location}: {cause}")
                factors[name] = units[unit]
        groups = [group for group in self.optional if indices.keys() & set(group)]
        if missing := [name for name in chain(self.required, *groups) if name not in indices]:
            raise InputError(f"{location}: {self.describe_missing(missing, header)}")
        headings = {name: header[index] for name, index in indices.items()}
        return indices, {"factors": factors, "headings": headings, "header": list(header)}

    def describe_missing(self, missing: Sequence[str], header: Sequence[object]) -> str:
        listed = ", ".join(repr(str(heading)[:80]) for heading in header[:60])
        return f"no column named {', '.join(missing)}. The columns are: {listed}. {self.advice}"


def _split_heading(heading: object) -> tuple[str, str]:
    """Return the stem and the bracketed unit of a heading such as `Time (s)`, in lower case."""
    stem, unit = _HEADING.fullmatch(str(heading)[:500].strip().casefold()).groups("")  # type: ignore[union-attr]
    return re.sub(r"[\s_/]+", " ", stem).strip(), unit.strip()


def read_cells(text: str, columns: Columns, source: Source) -> Iterator[pd.DataFrame]:
    """Yield the cells under `columns` as text, in chunks that are indexed by line number."""
    rows = _read_rows(text, columns, source)
    header_line, header = next(rows)
    skipped, headings, width = [header], header, len(header)
    head = list(islice(rows, 1))
    units = [cell.strip(" ()[]").casefold() for _, row in head for cell in row]
    if not any(map(str.isdigit, "".join(units))) and set(units) & {*chain(*columns.units.values())}:
        skipped.append(head.pop()[1])
        headings = [
            f"{heading} ({unit})" if unit.strip("-") else heading
            for heading, unit in zip(header, units + [""] * width, strict=False)
        ]
    indices, attributes = columns.locate(headings, f"{source.name}, line {header_line}")
    select, rows = itemgetter(*indices.values()), chain(head, rows)
    for first in rows:
        lines, cells = [], []  # flat, as a list for each row keeps the garbage collector busy
        for line, row in chain([first], islice(rows, _CHUNK_SIZE)):
            if row in skipped:
                continue
            if len(row) != width:
                if any(cell.strip() for cell in row[width:]):
                    cause = f"{len(row)} values stand under {width} headings"
                    raise source.make_error(line, f"{cause}. Decimal commas need semicolons")
                row = row[:width] + [""] * (width - len(row))
            lines.append(line)
            cells += select(row)
        values = np.fromiter(cells, object).reshape(-1, len(indices))
        chunk = pd.DataFrame(values, lines, list(indices), object)
        chunk.attrs = attributes
        yield chunk


def numbers(
    cells: pd.Series,
    source: Source,
    expected: str = "a number",
    words: Mapping[str, float] | None = None,
) -> np.ndarray:
    """Return a column as floats, NaN where it is empty. `words` stand for numbers too."""
    if cells.dtype.kind in "biuf":
        return cells.to_numpy(float, na_value=math.nan)
    with suppress(TypeError, ValueError):  # plain numbers, the usual case
        plain = cells.to_numpy(object)
        return np.where(plain == "", math.nan, plain).astype(float)
    codes, distinct = pd.factorize(cells)
    known, values, marks = {**_EMPTY, **(words or {})}, [], set()
    for code, cell in enumerate(map(str, distinct.tolist())):
        text = cell.strip().lower().replace("−", "-").removeprefix("'")
        if grouped := _GROUPED.fullmatch(text):
            text = text.replace(grouped[1], "")
        marks |= {".", ","}.intersection(text)
        try:
            values.append(known[text] if text in known else float(text.replace(",", ".")))
        except ValueError:
            cause = f"{cells.name} must be {expected}, not {cell[:40]!r}"
            raise source.make_error(cells.index[np.argmax(codes == code)], cause) from None
        if len(marks) > 1:
            cause = f"{cells.name} mixes decimal points and commas, so {cell!r} is ambiguous"
            raise source.make_error(cells.index[np.argmax(codes == code)], cause)
    return np.array([*values, math.nan])[codes]


def _read_rows(text: str, columns: Columns, source: Source) -> Iterator[tuple[int, list[str]]]:
    """Yield the header and the rows under it, each with its line number. Comments are skipped."""
    lines = map(itemgetter(0), re.finditer(r"[^\r\n]*(?:\r\n?|\n|\Z)", text))
    head = list(islice(lines, _HEADER_LINE_LIMIT))
    header_line, header, delimiter = _find_header(head, columns, source)
    yield header_line, header
    body = chain(head[header_line:], lines)
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = header_line + 1
    try:
        for row in reader:
            is_comment = row and row[0][:1] == "#" and (row[0][:2] in "# " or not any(row[3:]))
            if any(row) and not is_comment:
                yield line, row
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        cause = f"not valid CSV ({error}). Is a quotation mark open?"
        raise source.make_error(line, cause) from None


def _find_header(lines: list[str], columns: Columns, source: Source) -> tuple[int, list[str], str]:
    """Return the number and cells of the line with most known headings, and the rows' delimiter."""

    def split_line(index: int, delimiter: str) -> list[str]:
        line = "".join(lines[index : index + 1])[:100_000]
        if delimiter == " ":  # neither a comment sign nor a bracketed unit is a column
            line = re.sub(r"^[#%]+ | (?=[(\[])", "", " ".join(line.split()))
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))

    def score(candidate: tuple[int, str]) -> tuple[int, bool]:
        (index, delimiter), cells = candidate, split_line(*candidate)
        known_count = len({name for _, name, _, _ in columns.match(cells)})
        is_table = len(split_line(index + 1, delimiter)) == len(cells) > 2
        return known_count * (known_count > 1), is_table and "".join(cells).isprintable()

    # On a tie, the header wins over a comment that lists the columns.
    order = sorted(range(len(lines)), key=lambda index: lines[index].startswith("#"))
    index, delimiter = best = max(product(order, _DELIMITERS), key=score)
    if not any(score(best)):
        raise InputError(
            f"{source.name}: no header with {', '.join(columns.required)} is at the top. "
            "The file must be CSV in UTF-8."
        )
    header = split_line(index, delimiter)
    if lines[index].startswith("#"):  # numpy.savetxt does not apply its delimiter to its header
        matching = [each for each in _DELIMITERS if len(split_line(index + 1, each)) == len(header)]
        delimiter = delimiter if delimiter in matching or not matching else matching[0]
    return index + 1, header, delimiter

"""Delimited text to chunks."""

from collections.abc import Iterator
from itertools import chain, dropwhile

import polars as pl

from geosid.sources.chunk import ORIGIN, Chunk
from geosid.sources.columns import is_useful
from geosid.sources.header import DELIMITERS, Header, find_header
from geosid.sources.input_file import InputFile
from geosid.sources.quoting import Grammar, join_records

_TEXT = pl.col("text")
_FIELDS = pl.col("fields")
_HAS_QUOTE = _TEXT.str.contains('"', literal=True)
_HAS_CONTENT = _TEXT.str.contains(r'[^\s,;|"\x00\x1a]')


def read_delimited(file: InputFile) -> Iterator[Chunk]:
    blocks = dropwhile(lambda lines: lines.filter(_HAS_CONTENT).is_empty(), _lines(file))
    if (head := next(blocks, None)) is None:
        return
    header = find_header(head.filter(_HAS_CONTENT), file)
    grammar = Grammar(header.delimiter)
    # What is above the header is a title, unless it is data: sorting a file moves its header down.
    above = head.filter(pl.col("row") < header.row).filter(_has_numbers(grammar, header))
    body = chain([pl.concat([above, head.filter(pl.col("row") > header.row)])], blocks)
    batches = join_records(body, grammar, header.width, file)

    first = next(batches, head.clear()).filter(_HAS_CONTENT)
    bare_quotes = _quotes_are_bare(first, grammar)
    widest = _widest(_split(first.head(100), grammar, header, bare_quotes), header)
    for records in chain([first], batches):
        fields = _split(records.filter(_HAS_CONTENT), grammar, header, bare_quotes)
        yield _chunk(fields, grammar, header, widest, file)


def _lines(file: InputFile) -> Iterator[pl.DataFrame]:
    row = 1
    for block in file.blocks():
        lines = pl.DataFrame({"text": block.removesuffix("\n").split("\n")})
        number = pl.int_range(row, row + lines.height)
        row += lines.height
        yield lines.select(row=number, text=_TEXT, ended=(number < row - 1) | block.endswith("\n"))


def _has_numbers(grammar: Grammar, header: Header) -> pl.Expr:
    """The line is as wide as the table and has digits in several fields."""
    fields = _TEXT.str.split(grammar.delimiter)
    with_digits = fields.list.eval(pl.element().str.contains("[0-9]")).list.sum()
    return (fields.list.len() >= header.width) & (with_digits >= 2)


def _widest(records: pl.DataFrame, header: Header) -> int:
    """Some writers end each row, but not the header, with a delimiter."""
    named = len(header.names)
    usual: int = min(records["fields"].list.len().mode(), default=0)
    surplus = records.filter((_FIELDS.list.len() == usual) & _has_surplus(header))
    return usual if usual > named and surplus.is_empty() else named


def _has_surplus(header: Header) -> pl.Expr:
    return _FIELDS.list.slice(len(header.names)).list.join("").str.contains(r"\S")


def _quotes_are_bare(records: pl.DataFrame, grammar: Grammar) -> bool:
    """Dumps write tab-separated text with no quoting at all, while spreadsheets quote it."""
    bare = records.filter(_HAS_QUOTE).select(grammar.has_bare_quote(_TEXT)).to_series()
    return grammar.delimiter == "\t" and 2 * bare.sum() >= max(bare.len(), 1)


def _split(
    records: pl.DataFrame, grammar: Grammar, header: Header, bare_quotes: bool
) -> pl.DataFrame:
    literal = _TEXT.str.split(grammar.delimiter)
    quoted = grammar.split(_TEXT)
    if grammar.delimiter == "\t":
        usual, other = (literal, quoted) if bare_quotes else (quoted, literal)
        width = len(header.names)
        only_other_fits = (usual.list.len() != width) & (other.list.len() == width)
        quoted = pl.when(only_other_fits).then(other).otherwise(usual)
    # Splitting at every delimiter is many times faster, and right for most rows of most files.
    plain = records.filter(~_HAS_QUOTE).with_columns(fields=literal)
    if plain.height == records.height:
        return plain
    return pl.concat([plain, records.filter(_HAS_QUOTE).with_columns(fields=quoted)]).sort("row")


def _chunk(
    records: pl.DataFrame, grammar: Grammar, header: Header, widest: int, file: InputFile
) -> Chunk:
    count = _FIELDS.list.len()
    too_many = count > widest
    if widest > len(header.names):
        too_many |= _has_surplus(header)
    open_ended = not records["ended"].all()
    cut_in_quotes = ~pl.col("ended") & grammar.opens(_TEXT) if open_ended else pl.lit(False)
    reason = (
        pl.when(cut_in_quotes & (grammar.delimiter != "\t"))
        .then(pl.lit("last row cut short"))
        .when(count < header.width)
        .then(pl.lit("too few fields"))
        .when(too_many)
        .then(pl.lit("too many fields"))
    )
    cells = {
        name: _FIELDS.list.get(index, null_on_oob=True).alias(name)
        for index, name in enumerate(header.names)
        if is_useful(name, file)
    }
    return Chunk(
        kind=f"{DELIMITERS.get(grammar.delimiter, repr(grammar.delimiter))}-separated text",
        names=header.names,
        cells=records.select(cells.values()),
        origin=records.with_columns(reason=reason).select(ORIGIN.names()),
        open_ended=header.names[-1] if open_ended else None,
    )

"""Finds a sheet's numbers that Excel shows differently from their value, such as `00420` and `15%`."""

import html
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from zipfile import ZipFile

# Excel's own formats, by id, but for dates and times.
_BUILT_IN = {
    "1": "0",
    "2": "0.00",
    "3": "#,##0",
    "4": "#,##0.00",
    "9": "0%",
    "10": "0.00%",
    "11": "0.00E+00",
    **dict.fromkeys(("12", "13"), "fractions"),
    **dict.fromkeys(map(str, (*range(5, 9), *range(37, 45))), "amounts"),
}
_MOST_FORMATS = 5
_MOST_STYLES = 65_536
_ATTRIBUTE = re.compile(r"""\s(?:\w+:)?(\w+)\s*=\s*["']((?<=")[^"]*|[^']*)""")
_STYLED_NUMBER = re.compile(
    r"""<(?:\w+:)?c(?=[^<>]{0,200}\ss=["'](\d+))(?![^<>]{0,200}\st=["'][^n])([^<>]{0,200})>\s*+"""
    r"(?:<(?:\w+:)?f\b[^<]*+(?:</[^<>]*+>)?\s*+)?<(?:\w+:)?v>([-+.\deE]{1,40})<"
)
_LITERAL = re.compile(r""""[^"]*"|\[[^\]]*\]|[\\_*].""")


def formatted_cells(archive: ZipFile, sheet_index: int) -> Iterator[str]:
    """A sentence for each format."""
    formats = _formats(_part(archive, "xl/styles.xml"))
    if not formats:
        return
    counts: Counter[str] = Counter()
    examples: dict[str, str] = {}
    for cell in _STYLED_NUMBER.finditer(_sheet(archive, sheet_index)):
        style, attributes, value = cell.groups()
        if (code := formats.get(style)) and not (code == "0" and value.lstrip("-").isdigit()):
            counts[code] += 1
            if code not in examples:
                place = dict(_ATTRIBUTE.findall(attributes)).get("r", "one")
                examples[code] = f"{place} is read as {float(value):.15g}"
    for code, count in counts.most_common(_MOST_FORMATS):
        cells = "1 cell is" if count == 1 else f"{count:,} cells are"
        yield (
            f"{cells} formatted as {code[:40]}, and formats are not kept: {examples[code]}. "
            "To keep what Excel shows, save the sheet as CSV."
        )


def _formats(styles: str) -> dict[str, str]:
    """By the number of each style that has one."""
    codes = dict(_BUILT_IN)
    for tag in _tags(styles, "numFmt"):
        code = tag.get("formatCode", "")[:255]
        marks = _LITERAL.sub("", code).lower()
        is_number = re.search("[0#?]", marks) and not re.search("[ymdhs]", marks)
        codes[tag.get("numFmtId", "")] = code if is_number else ""
    used = _tags(styles.partition("cellXfs")[2].partition("cellXfs")[0], "xf")
    return {str(n): found for n, tag in enumerate(used) if (found := codes.get(tag.get("numFmtId", "0")))}


def _sheet(archive: ZipFile, index: int) -> str:
    sheet = next(islice(_tags(_part(archive, "xl/workbook.xml"), "sheet"), index, None), {})
    for link in _tags(_part(archive, "xl/_rels/workbook.xml.rels"), "Relationship"):
        if link.get("Id") == sheet.get("id"):
            return _part(archive, "xl/" + link.get("Target", "").removeprefix("/").removeprefix("xl/"))
    return ""


def _tags(xml: str, name: str) -> Iterator[dict[str, str]]:
    for tag in islice(re.finditer(rf"<(?:\w+:)?{name}\b([^<]{{0,2000}})", xml), _MOST_STYLES):
        yield {key: html.unescape(value) for key, value in _ATTRIBUTE.findall(tag[1])}


def _part(archive: ZipFile, name: str) -> str:
    return archive.read(name).decode(errors="replace") if name in archive.namelist() else ""

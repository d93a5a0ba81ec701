"""Pairs from TMX, XLIFF and WMT's XML, a unit at a time: a translation memory can be gigabytes.

The standard library's parser fetches no outside entity, and limits how far inner ones expand.
"""

import itertools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, iterparse

from t2017.data.formats.sides import Sides
from t2017.data.text import Pair, opened
from t2017.errors import UserError

XML_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
CODES = {"bpt", "ept", "it", "ph", "ut"}  # These hold the original document's markup, not text.
UNFINISHED = {"new", "needs-translation"}
MAX_DEPTH = 100


def read_xml(path: Path, sides: Sides) -> Iterator[Pair]:
    if not (reader := xml_reader(path)):
        raise UserError(
            f"{path} is not TMX, XLIFF or a whole WMT test set. If it holds one side, give the "
            "other side's file too."
        )
    return reader(path, sides)


def xml_reader(path: Path) -> Callable[[Path, Sides], Iterator[Pair]] | None:
    """By the root element, if that is of a format with both sides."""
    with opened(path) as stream:
        root = re.search(rb"<(\w+)", stream.read(4096).replace(b"\0", b""))
    return {b"tmx": read_tmx, b"xliff": read_xliff, b"dataset": read_wmt}.get(
        root[1] if root else b""
    )


def read_tmx(path: Path, sides: Sides) -> Iterator[Pair]:
    for number, (unit, _) in enumerate(_units(path, {"tu"}), 1):
        versions: dict[str, str] = {}
        for version in unit.findall("{*}tuv"):
            language = version.get(XML_LANGUAGE) or version.get("lang", "")
            versions.setdefault(language, _text(version.find("{*}seg")))
        if places := Sides(sides.languages).named_in([*versions], f"{path}, unit {number}"):
            source, target = ([*versions.values()][i] for i in places)
            yield source, target


def read_xliff(path: Path, sides: Sides) -> Iterator[Pair]:
    """Version 1 has trans-unit and its languages on file. Version 2 has segment, and the root."""
    for unit, around in _units(path, {"trans-unit", "segment"}):
        source, target = unit.find("{*}source"), unit.find("{*}target")
        if source is None or target is None:
            continue
        said = {key: value for x in (*around, unit, target) for key, value in x.attrib.items()}
        copied = said.get("state") == "initial" and _text(source) == _text(target)
        if copied or said.get("state") in UNFINISHED or said.get("translate") == "no":
            continue
        declared = (
            source.get(XML_LANGUAGE) or said.get("source-language") or said.get("srcLang", ""),
            target.get(XML_LANGUAGE) or said.get("target-language") or said.get("trgLang", ""),
        )
        sources, targets = _sentences(unit.find("{*}seg-source")), _sentences(target)
        pairs = [(sources[key], text) for key, text in targets.items() if key in sources]
        for pair in pairs or [(_text(source), _text(target))]:
            if pair[1] and (ordered := sides.in_order(pair, declared)):
                yield ordered


def _sentences(element: Element | None) -> dict[str | None, str]:
    """By their ids, where a translator's tool has cut a unit into sentences."""
    marks = [] if element is None else element.iterfind(".//{*}mrk[@mtype='seg']")
    return {mark.get("mid"): _text(mark) for mark in marks}


def read_wmt(path: Path, sides: Sides) -> Iterator[Pair]:
    """WMT's test sets since 2021: each document's source with its first fitting reference."""
    for document, _ in _units(path, {"doc"}):
        for source, reference in itertools.product(document.iter("src"), document.iter("ref")):
            sources, targets = (
                {seg.get("id", i): _text(seg) for i, seg in enumerate(side.iter("seg"))}
                for side in (source, reference)
            )
            declared = source.get("lang", ""), reference.get("lang", "")
            pairs = [sides.in_order((x, targets.get(i, "")), declared) for i, x in sources.items()]
            if any(pairs):
                yield from filter(None, pairs)
                break


def _units(path: Path, tags: set[str]) -> Iterator[tuple[Element, list[Element]]]:
    """Each element with one of `tags`, and those around it. It is forgotten afterwards."""
    around: list[Element] = []
    try:
        with opened(path) as stream:
            for event, element in iterparse(stream, ("start", "end")):
                if len(around) > MAX_DEPTH:
                    raise ParseError(f"elements are nested over {MAX_DEPTH} deep")
                if event == "start":
                    around.append(element)
                elif _name(around.pop()) in tags and around:
                    yield element, around
                    around[-1].remove(element)
    except UserError:
        raise
    except (ParseError, LookupError, ValueError) as error:  # The last two are of its encoding.
        raise UserError(
            f"{path}: {error}. Save it as well-formed XML in UTF-8, with no outside entities."
        ) from error


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _text(element: Element | None) -> str:
    if element is None or _name(element) in CODES or element.get("mtype") == "x-sdl-deleted":
        return ""
    return (element.text or "") + "".join(_text(x) + (x.tail or "") for x in element)

"""Pairs from TMX, XLIFF and WMT's XML, a unit at a time: a translation memory can be gigabytes.

The standard library's parser fetches no outside entity, and limits how far inner ones expand.
"""

from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, iterparse

from t2017.data.formats.sides import Sides, find_both, is_reversed
from t2017.data.text import Pair, opened
from t2017.errors import UserError

XML_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
CODES = {"bpt", "ept", "it", "ph", "ut"}  # These hold the original document's markup, not text.
UNFINISHED = {"new", "needs-translation"}
MAX_DEPTH = 100


def read_tmx(path: Path, sides: Sides) -> Iterator[Pair]:
    for number, (unit, _) in enumerate(_units(path, {"tu"}), 1):
        versions = unit.findall("{*}tuv")
        languages = [x.get(XML_LANGUAGE) or x.get("lang", "") for x in versions]
        if places := find_both(sides.languages, languages, f"{path}, unit {number}"):
            source, target = (_text(versions[i].find("{*}seg")) for i in places)
            yield source, target


def read_xliff(path: Path, sides: Sides) -> Iterator[Pair]:
    """Version 1 has trans-unit and its languages on file. Version 2 has segment, and the root."""
    for unit, around in _units(path, {"trans-unit", "segment"}):
        inherited = {key: value for x in (*around, unit) for key, value in x.attrib.items()}
        target = unit.find("{*}target")
        if target is None or target.get("state") in UNFINISHED:
            continue
        declared = (
            inherited.get("source-language") or inherited.get("srcLang", ""),
            inherited.get("target-language") or inherited.get("trgLang", ""),
        )
        pair = _text(unit.find("{*}source")), _text(target)
        if pair[1] and inherited.get("translate") != "no":
            yield pair[::-1] if is_reversed(declared, sides.languages, str(path)) else pair


def read_wmt(path: Path, sides: Sides) -> Iterator[Pair]:
    """WMT's test sets since 2021: each document's source with its first reference."""
    for document, _ in _units(path, {"doc"}):
        if (source := document.find("src")) is None:
            raise UserError(f"{path} holds one side of a test set. Give the other side's file too.")
        if (reference := document.find("ref")) is not None:  # Test suites have none.
            declared = source.get("lang", ""), reference.get("lang", "")
            turned = is_reversed(declared, sides.languages, str(path))
            translations = {seg.get("id"): _text(seg) for seg in reference.iter("seg")}
            for seg in source.iter("seg"):
                pair = _text(seg), translations.get(seg.get("id"), "")
                yield pair[::-1] if turned else pair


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
    if element is None or _name(element) in CODES:
        return ""
    return (element.text or "") + "".join(_text(x) + (x.tail or "") for x in element)

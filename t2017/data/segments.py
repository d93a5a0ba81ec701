"""The sentences of one side of a WMT or IWSLT test set. Its SGML or XML is seldom well formed."""

import html
import re

from t2017.errors import UserError

SUFFIXES = (".sgm", ".sgml", ".xml")
START, END = re.compile(r"<seg\b[^<>]*>", re.IGNORECASE), re.compile(r"</seg\s*>", re.IGNORECASE)
ENTITY = re.compile(r"&(?:amp|lt|gt|quot|apos|#\d{1,7}|#x[0-9a-fA-F]{1,6});")  # A bare & is text.


def segments(text: str, name: str) -> list[str]:
    if re.search(r"<src\s[^<>]*lang=", text):
        raise UserError(f"{name} holds both sides. evaluate and score take it as --source alone.")
    starts, found = [*START.finditer(text)], []
    for start, following in zip(starts, [*starts[1:], None], strict=False):
        end = END.search(text, start.end(), following.start() if following else len(text))
        if not end and not start[0].endswith("/>"):
            line = text.count("\n", 0, start.start()) + 1
            raise UserError(f"{name}, line {line}: this <seg> never ends. Add its </seg>.")
        inside = text[start.end() : end.start()] if end else ""
        found.append(ENTITY.sub(lambda x: html.unescape(x[0]), inside).replace("\n", " ").strip())
    if not found:
        raise UserError(f"{name} has no <seg> elements. If it is plain text, rename it.")
    return found

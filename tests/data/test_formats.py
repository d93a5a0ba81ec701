import csv
import gzip
import io
import json
import re
import tracemalloc
from xml.sax.saxutils import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from t2017.config import DataConfig
from t2017.data.splits import find_corpus
from t2017.data.text import CODECS, clean, read_lines
from t2017.errors import UserError
from tests.support import DATA, needs_data

PAIRS = [("a, b; c", 'sag "hi" jetzt'), ('"Tom" & <Jo> said', "5\\n, 6; 7")]


def read(path, content=None, **fields):
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    pairs = find_corpus(DataConfig(train=str(path), hold_out=0, **fields), "train")
    return [tuple(map(clean, pair)) for pair in pairs]


def as_csv(rows, **options):
    csv.writer(text := io.StringIO(), **options).writerows(rows)
    return text.getvalue()


def as_tmx(pairs, codes=("en-US", "DE")):
    def unit(pair):
        sides = zip(codes, map(escape, pair), strict=True)
        return "".join(f'<tuv xml:lang="{code}"><seg>{x}</seg></tuv>' for code, x in [*sides][::-1])

    return f"<tmx><body>{''.join(f'<tu>{unit(pair)}</tu>' for pair in pairs)}</body></tmx>"


def xliff_units(pairs, tag):
    return "".join(
        f"<{tag}><source>{escape(x)}</source><target>{escape(y)}</target></{tag}>" for x, y in pairs
    )


def as_segs(lines):
    return "".join(f'<seg id="{i}"> {escape(x)} </seg>\n' for i, x in enumerate(lines))


def quoted(text):
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


WRITERS = {
    "a.csv": lambda p: as_csv([("en", "de"), *p]),
    "b.CSV": lambda p: as_csv(
        [["A title"], [], ("id", " DE ", "en_US"), *((1, y, x) for x, y in p), ("", "", "")],
        delimiter=";",
    ),
    "c.tsv": lambda p: "English\tGerman\n" + "".join(f"{x}\t{y}\n\n" for x, y in p),
    "d.tsv": lambda p: as_csv([("source", "target"), *p], delimiter="\t", quoting=csv.QUOTE_ALL),
    "e.jsonl": lambda p: "".join(json.dumps({"De": y, "en": x}) + "\n\n" for x, y in p),
    "f.json": lambda p: "\n".join(json.dumps({"translation": {"en": x, "de": y}}) for x, y in p),
    "g.tmx": as_tmx,
    "h.xlf": lambda p: (
        '<xliff xmlns="urn:x"><file source-language="de" target-language="en-GB"><body>'
        f"{xliff_units([pair[::-1] for pair in p], 'trans-unit')}</body></file></xliff>"
    ),
    "i.xliff": lambda p: (
        f'<xliff srcLang="en" trgLang="de"><unit>{xliff_units(p, "segment")}</unit></xliff>'
    ),
    "j.po": lambda p: "".join(f"msgid {quoted(x)}\nmsgstr {quoted(y)}\n\n" for x, y in p),
    "k.xml": lambda p: (
        f'<dataset><doc><src lang="en"><p>{as_segs(x for x, _ in p)}</p></src>'
        f'<ref lang="de"><p>{as_segs(y for _, y in p)}</p></ref></doc></dataset>'
    ),
}
SENTENCES = st.lists(st.sampled_from([*"ab ä,;\"'<>&\\#\u2028🙂", "&amp;", "null"]), min_size=1)
# A TSV field with doubled quotation marks inside a pair of them is taken to be a spreadsheet's.
SENTENCES = SENTENCES.map(lambda x: clean("".join(x))).filter(lambda x: x and '""' not in x[1:-1])


@settings(max_examples=40)
@given(st.lists(st.tuples(SENTENCES, SENTENCES), min_size=1, max_size=5), st.data())
def test_the_same_pairs_come_from_every_form(tmp_path_factory, pairs, data):
    folder = tmp_path_factory.mktemp("forms")
    codec = data.draw(st.sampled_from(["", *CODECS]))
    mark, newline = data.draw(st.sampled_from([("", "\n"), ("\ufeff", "\r\n")]))

    def save(name, text):
        with CODECS.get(codec, open)(folder / (name + codec), "wb") as file:
            file.write((mark + text.replace("\r\n", "\n").replace("\n", newline)).encode())
        return folder / (name + codec)

    for name, write in WRITERS.items():
        assert read(save(name, write(pairs))) == pairs, name
    for names in [("wmt-src.en.sgm", "wmt-ref.de.sgm"), ("iwslt.en.xml", "iwslt.de.xml")]:
        for name, side in zip(names, zip(*pairs, strict=True), strict=True):
            save(name, f"<srcset><doc><title>R & D</title>\n{as_segs(side)}</doc></srcset>")
    assert read(folder / "wmt") == read(folder / "iwslt") == pairs


@pytest.mark.parametrize(
    ("name", "content", "columns"),
    [
        ("a.csv", as_csv(PAIRS), ""),
        ("a.csv", as_csv(PAIRS, delimiter=";"), ""),
        ("a.csv", as_csv([("en", "de"), *PAIRS]).replace("a, b", "a,\r\nb"), "1,2"),
        ("a.csv", as_csv([("Q", "the_answer"), *PAIRS]), "q, The answer"),
        ("a.tsv", as_csv(PAIRS, delimiter="\t").replace("a, b; c", '"a, b;\nc"'), ""),
        ("a.csv", as_csv([("input", "output"), *PAIRS]), "1,2"),
        (
            "a.csv",
            as_csv([("German (DE) text", "English sentence"), *(x[::-1] for x in PAIRS)]),
            "",
        ),
        ("a.csv", as_csv([("German", "English"), ("en", "de", "a\nnote"), *PAIRS]), ""),
        ("a.csv", '"A title\n' + as_csv([("en", "de"), *PAIRS]), ""),
        (
            "a.csv",
            as_csv([("en_id", "de_note", "src_text", "tgt_text"), *((1, 2, *x) for x in PAIRS)]),
            "",
        ),
        ("a.xml", as_tmx(PAIRS), ""),
        ("a.txt", "".join(f"{x}\t{y}\t\n" for x, y in PAIRS), ""),
        ("a.tsv", "".join(f"{y}\tCC-BY\t{x}\n" for x, y in PAIRS), "3,1"),
    ],
)
def test_tables_without_a_header_or_with_other_columns(tmp_path, name, content, columns):
    assert read(tmp_path / name, content, columns=columns) == PAIRS


def test_what_is_not_a_finished_translation_is_left_out(tmp_path):
    po = '#, fuzzy\nmsgid "a"\nmsgstr "b"\n\nmsgid "c"\nmsgstr ""\n\n#~ msgid "d"\n#~ msgstr "e"\n'
    po += '\nmsgid "dog"\nmsgid_plural "dogs"\nmsgstr[0] "Hund"\nmsgstr[1] ""\n"Hunde"\n'
    assert read(tmp_path / "a.po", po) == [("dog", "Hund"), ("dogs", "Hunde")]
    xliff = """<xliff><file><trans-unit><source>a</source><target state="new">a</target>
        </trans-unit><trans-unit><source>b</source><alt-trans><target>c</target></alt-trans>
        </trans-unit><trans-unit><source>A <bpt>&lt;b></bpt><g>big</g> dog</source>
        <target><mrk mtype="x-sdl-deleted">Kater</mrk>Hund<x/></target></trans-unit>
        <trans-unit><source>One. Two.</source><seg-source><mrk mtype="seg" mid="1">One.</mrk>
        <mrk mtype="seg" mid="2">Two.</mrk></seg-source><target><mrk mtype="seg" mid="1">Eins.</mrk>
        <mrk mtype="seg" mid="2"/></target></trans-unit></file><file target-language="fr">
        <trans-unit><source>dog</source><target>chien</target></trans-unit></file></xliff>"""
    assert read(tmp_path / "a.xlf", xliff) == [("A big dog", "Hund"), ("One.", "Eins.")]


def test_the_digest_follows_the_languages_whatever_the_columns(tmp_path):
    (path := tmp_path / "a.tmx").write_text(as_tmx(PAIRS))
    ways = (DataConfig(*x, str(path), columns="1,2") for x in [("en", "de"), ("de", "en")])
    assert len({find_corpus(data, "train").digest for data in ways}) == 2


def test_xml_is_read_in_the_encoding_that_it_declares(tmp_path):
    text = '<?xml version="1.0" encoding="UTF-16"?>' + as_tmx(PAIRS)
    assert read(tmp_path / "a.tmx", text.encode("utf-16")) == PAIRS


LAUGHS = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(9))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "en,de\na,b\na, b,c\n", "line 3: 3 field"),
        ("a.csv", 'en,de\n"a,b\nc,d\n', "line 2: unexpected end"),
        ("a.csv", "en,de,note\na,b, c,\n", "line 2: 4 field"),
        ("a.csv", "fr,en\na,b\n", "line 1 looks like a header"),
        ("a.csv", "Title\nDeutsch;Englisch\nEin Hund;A dog\n", "line 2 looks like a header"),
        ("a.csv", "a, b;c\n", "more than one separator"),
        ("a.csv", "en-US,en-GB,de\na,b,c\n", "line 1: en-US and en-GB could each be en"),
        ("a.csv", "en,de\n", "no rows"),
        ("a.csv", "en,de\ra,b\r", "CR alone"),
        ("a.csv", "en,de\na,b\nä,c\n".encode("cp1252"), "line 3: the text is not UTF-8"),
        ("a.csv", None, "no file"),
        ("a.tsv", "A dog.\tEin Hund.\tx\n", "3 columns.*data.columns"),
        ("a.tsv", "a b\tc\nd e\tf\ng\th\ti\n", "line 3: 3 field.*tabs only"),
        ("a.txt", "A dog.\n", "no second column"),
        ("a.jsonl", '{"en": "a", "de": "b"}\n{"en": "a"}', "line 2 lacks the keys en and de"),
        ("a.jsonl", '{"en": "a", "de": "\\ud800"}', "line 1: .* is not text"),
        ("a.json", '[\n{"en": "a", "de": "b"}]', "line 1: .*one whole object"),
        ("a.po", 'msgid ""\nmsgstr "Language: fr\\n"\n', "no rows or units"),
        ("a.po", 'msgid ""\nmsgstr "Language: en\\n"\n\nmsgid "a"\nmsgstr "b"\n', "no rows"),
        ("a.jsonl", '{"en": ["A", "dog"], "de": ["Ein", "Hund"]}', "both sides are lists"),
        ("a.csv", "source,target,source_text,target_text\n", "could each be source"),
        ("a.po", 'msgid "a"\nmsgstr "b"\nnonsense\n', "line 3"),
        ("a.tmx", as_tmx(PAIRS, ["en", "fr"]), "no rows or units with text in both en and de"),
        ("a.tmx", as_tmx(PAIRS)[:-9], "line 1.*well-formed"),
        ("a.tmx", f'<!DOCTYPE tmx [<!ENTITY e0 "ha">{LAUGHS}]><tmx>&e9;</tmx>', "amplification"),
        ("a.tmx.gz", gzip.compress(as_tmx(PAIRS).encode())[:-20], "Cannot read"),
        ("a.xml", f"<doc><doc>{as_segs('a')}</doc></doc>", "one side"),
        ("a.docx", "x", "no format that holds pairs"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_an_ambiguous_or_broken_file_is_refused(tmp_path, name, content, message):
    with pytest.raises(UserError, match=message) as refusal:
        read(tmp_path / name, content)
    assert name in str(refusal.value)


def test_xml_expands_no_outside_entity(tmp_path):
    (outside := tmp_path / "outside").write_text("private")
    declaration = f'<!DOCTYPE tmx [<!ENTITY x SYSTEM "{outside.as_uri()}">]>'
    with pytest.raises(UserError, match="no outside entities"):
        read(tmp_path / "a.tmx", declaration + as_tmx([("X", "b")]).replace("X", "&x;"))
    (tmp_path / "a.sgm").write_text(f"{declaration}<seg>&x;</seg>")
    assert list(read_lines(tmp_path / "a.sgm")) == ["&x;"]


def test_a_translation_memory_is_not_held_whole(tmp_path):
    (path := tmp_path / "a.tmx").write_text(as_tmx(PAIRS * 5000))
    read(path)  # Its imports.
    tracemalloc.start()
    assert find_corpus(DataConfig(train=str(path), hold_out=0), "train").size == 10_000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 2


@needs_data
@pytest.mark.parametrize(
    ("name", "fields", "count", "first"),
    [
        ("dialogue/e2e-devset.csv.gz", {"columns": "mr,ref"}, 4672, "name[Alimentum]"),
        ("dialogue/NQ-open.dev.jsonl", {"columns": "question,answer"}, 6490, "when was the last"),
        ("tatoeba/deu.txt.gz", {}, 169_197, "Hi."),
        ("formats/tico19.en-fr.tmx.gz", {"source": "fr", "target": "en"}, 3071, "depuis combien"),
        ("formats/validators.de.xlf", {}, 116, "This value should be false."),
    ],
)
def test_real_files(name, fields, count, first):
    pairs = read(DATA / name, **fields)
    assert len(pairs) == count and pairs[0][0].startswith(first)


@needs_data
def test_a_real_catalogue_gives_each_filled_msgstr_but_the_headers():
    path = DATA / "formats/sphinx.de.po"
    filled = re.findall(r'(?m)^msgstr(?:\[\d\])? "(?:[^"]|"\n")', path.read_text())
    assert len(pairs := read(path)) == len(filled) - 1 and ("Search", "Suche") in pairs


@needs_data
@pytest.mark.parametrize("other", ["de", "fr"])
def test_wmts_sgml_is_its_plain_text(other):
    marked = read(DATA / f"wmt14/sgm/newstest2014-{other}en", target=other)
    assert marked == read(DATA / f"wmt14/en-{other}/newstest2014", target=other)

import pytest

from t2017.config import DataConfig
from t2017.data.corpus import find_corpus
from t2017.errors import UserError
from tests.support import DATA, needs_data


def read(path, content=None):
    if content is not None:
        path.write_bytes(content.encode())
    return list(find_corpus(DataConfig("mr", "ref", str(path)), "train"))


@pytest.mark.parametrize(
    "content",
    [
        'mr,ref\n"a, b","say ""hi"" now"\n',
        '\ufeffid;Ref; MR\r\n\r\n1;"say ""hi""\r\nnow";a, b\r\n;;\r\n',
        '"id, raw",mr,ref,note\n1,"a, b","say ""hi"" now",x\n  \n',
        'A title\n"mr"\t"ref"\na, b\t"say ""hi"" now"',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content):
    assert read(tmp_path / "a.CSV", content) == [("a, b", 'say "hi" now')]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("mr,ref\na,b\na, b,c\n", "line 3: 3 fields"),
        ('mr,ref\n"a,b\nc,d\n', "line 3: unexpected end"),
        ("mr,ref,note\na,b, c,\n", "line 2: 4 fields"),
        ("en,de\na,b\n", "names mr and ref"),
        ("mr,ref\n", "no rows"),
        (None, "no file"),
    ],
)
def test_an_ambiguous_table_is_refused(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path / "a.csv", content)


@needs_data
def test_the_e2e_file():
    pairs = read(DATA / "dialogue/e2e-devset.csv.gz")
    assert (len(pairs), len(dict(pairs))) == (4672, 547)

"""Which names stand for one thing: `en`, `en_US`, `English` and `English sentence` do."""

import functools
import re

FILLERS = {"text", "texts", "sentence", "sentences", "words", "segment", "phrase"}
SCRIPTS = "arab|cyrl|deva|hans|hant|latn"
TAG = re.compile(rf"[a-z]{{2,3}}(?:-(?:{SCRIPTS}))?(?:-(?!id)[a-z]{{2}}|-\d{{3}}|(?<=^id)-id)?")


def plain(name: str) -> str:
    """Without letter case, and with single spaces for its separators."""
    return " ".join(re.sub(r"[-_/\ufeff]", " ", name).casefold().split())


@functools.lru_cache
def meaning(name: str) -> str:
    """A language's tag, or else the name without remarks."""
    words = [word for word in plain(name.partition("(")[0]).split() if word not in FILLERS]
    language = " ".join(word for word in words if word not in ("source", "target"))
    return _codes().get(language) or "-".join(words) or plain(name)


def agree(first: str, second: str) -> bool:
    """A language agrees with its regional forms, but `en-US` does not with `en-GB`."""
    short, long = sorted([meaning(first), meaning(second)], key=len)
    regional = TAG.fullmatch(long) and long.startswith(f"{short}-")
    return bool(short and (short == long or regional))


def is_language(name: str) -> bool:
    tag = meaning(name)
    return bool(TAG.fullmatch(tag)) and tag.partition("-")[0] in _codes().values()


@functools.cache
def _codes() -> dict[str, str]:
    """By the language's English name."""
    from translate.lang.data import languages

    return {
        plain(name.partition("(")[0]): re.split("[_@]", code)[0]
        for code, (names, *_) in languages.items()
        for name in names.split("; ")
    }

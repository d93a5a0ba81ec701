"""The words of the synthetic English-German grammar."""

from typing import NamedTuple


class Noun(NamedTuple):
    english: str
    german: str
    gender: str  # "m", "f" or "n". No noun here changes its own form with case.


class Verb(NamedTuple):
    english: str
    german: str
    case: str  # Of its object. Empty if it takes none.


BEINGS = [
    Noun("dog", "Hund", "m"),
    Noun("man", "Mann", "m"),
    Noun("teacher", "Lehrer", "m"),
    Noun("bird", "Vogel", "m"),
    Noun("king", "König", "m"),
    Noun("baker", "Bäcker", "m"),
    Noun("cat", "Katze", "f"),
    Noun("woman", "Frau", "f"),
    Noun("mouse", "Maus", "f"),
    Noun("sister", "Schwester", "f"),
    Noun("goat", "Ziege", "f"),
    Noun("queen", "Königin", "f"),
    Noun("child", "Kind", "n"),
    Noun("horse", "Pferd", "n"),
    Noun("girl", "Mädchen", "n"),
    Noun("sheep", "Schaf", "n"),
    Noun("rabbit", "Kaninchen", "n"),
]
PLACES = [
    Noun("tree", "Baum", "m"),
    Noun("garden", "Garten", "m"),
    Noun("tower", "Turm", "m"),
    Noun("bridge", "Brücke", "f"),
    Noun("school", "Schule", "f"),
    Noun("church", "Kirche", "f"),
    Noun("house", "Haus", "n"),
    Noun("castle", "Schloss", "n"),
]
VERBS = [
    Verb("sees", "sieht", "accusative"),
    Verb("finds", "findet", "accusative"),
    Verb("hears", "hört", "accusative"),
    Verb("greets", "begrüßt", "accusative"),
    Verb("visits", "besucht", "accusative"),
    Verb("paints", "malt", "accusative"),
    Verb("helps", "hilft", "dative"),
    Verb("follows", "folgt", "dative"),
    Verb("thanks", "dankt", "dative"),
    Verb("trusts", "vertraut", "dative"),
    Verb("sleeps", "schläft", ""),
    Verb("sings", "singt", ""),
    Verb("waits", "wartet", ""),
    Verb("dances", "tanzt", ""),
]
SAYING = [("says", "sagt"), ("knows", "weiß"), ("hopes", "hofft"), ("believes", "glaubt")]
ADJECTIVES = [
    ("small", "klein"),
    ("big", "groß"),
    ("young", "jung"),
    ("beautiful", "schön"),
    ("famous", "berühmt"),
    ("strange", "seltsam"),
    ("quiet", "ruhig"),
    ("grey", "grau"),
]
ADVERBS = [("often", "oft"), ("rarely", "selten"), ("always", "immer"), ("sometimes", "manchmal")]
PREPOSITIONS = [("behind", "hinter"), ("beside", "neben")]  # Both take the dative here.
CONJUNCTIONS = [("because", "weil"), ("although", "obwohl"), ("while", "während")]
SYLLABLES = ["ba", "do", "fi", "ga", "jo", "ka", "lu", "mi", "no", "pe", "ra", "su", "ti", "vo"]

# The article and the adjective's ending, for the masculine, feminine and neuter.
DECLENSION = {
    ("the", "nominative"): {"m": ("der", "e"), "f": ("die", "e"), "n": ("das", "e")},
    ("the", "accusative"): {"m": ("den", "en"), "f": ("die", "e"), "n": ("das", "e")},
    ("the", "dative"): {"m": ("dem", "en"), "f": ("der", "en"), "n": ("dem", "en")},
    ("a", "nominative"): {"m": ("ein", "er"), "f": ("eine", "e"), "n": ("ein", "es")},
    ("a", "accusative"): {"m": ("einen", "en"), "f": ("eine", "e"), "n": ("ein", "es")},
    ("a", "dative"): {"m": ("einem", "en"), "f": ("einer", "en"), "n": ("einem", "en")},
}

"""A small English-German grammar that knows each sentence's parse and word alignment.

Translating it takes agreement in gender and case, moving the verb to the end of a subordinate
clause, and copying names too rare to be learnt.
"""

import random
from dataclasses import dataclass, field
from typing import Self

from t2017.quickstart import lexicon


@dataclass(eq=False)
class Word:
    """A word of both sentences, with its Universal Dependencies tag, relation and head."""

    english: str
    german: str
    tag: str
    relation: str
    head: "Word | None" = None


@dataclass
class Phrase:
    """The same words in English order and in German order. Only German has commas."""

    english: list[Word] = field(default_factory=list)
    german: list[Word] = field(default_factory=list)

    @classmethod
    def of(cls, *words: Word) -> Self:
        return cls([word for word in words if word.english], list(words))

    def __add__(self, other: "Phrase") -> "Phrase":
        return Phrase(self.english + other.english, self.german + other.german)

    def forms(self, language: str) -> list[str]:
        first, *rest = (getattr(word, language) for word in getattr(self, language))
        return [first.capitalize(), *rest]

    def text(self, language: str) -> str:
        return " ".join(self.forms(language)).replace(" ,", ",").replace(" .", ".")

    def alignment(self) -> str:
        """Links `english-german` between words counted from 0, punctuation included."""
        return " ".join(f"{i}-{self.german.index(word)}" for i, word in enumerate(self.english))

    def conllu(self) -> str:
        """The English parse."""
        lines = [f"# text = {self.text('english')}"]
        for i, (word, form) in enumerate(zip(self.english, self.forms("english"), strict=True), 1):
            head = self.english.index(word.head) + 1 if word.head else 0
            space = "SpaceAfter=No" if i == len(self.english) - 1 else "_"
            lines.append(f"{i}\t{form}\t_\t{word.tag}\t_\t_\t{head}\t{word.relation}\t_\t{space}")
        return "\n".join(lines) + "\n"


def sentences(count: int, seed: int = 0) -> list[Phrase]:
    """`count` sentences, no two alike."""
    rng = random.Random(seed)
    found: dict[str, Phrase] = {}
    while len(found) < count:
        sentence = _sentence(rng)
        found[sentence.text("english")] = sentence
    # Shuffled, since the later ones are longer: the short ones have run out by then.
    return rng.sample(list(found.values()), count)


def _sentence(rng: random.Random) -> Phrase:
    kind = rng.choice(["simple", "reported", "reason"])
    if kind == "reported":
        root = Word(*rng.choice(lexicon.SAYING), "VERB", "root")
        sentence = _being(rng, "nominative", "nsubj", root) + Phrase.of(root)
        sentence += _subordinate(rng, ("that", "dass"), "ccomp", root)
    else:
        root, sentence = _clause(rng, "root", None)
    if kind == "reason":
        sentence += _subordinate(rng, rng.choice(lexicon.CONJUNCTIONS), "advcl", root)
    return sentence + Phrase.of(Word(".", ".", "PUNCT", "punct", root))


def _subordinate(rng: random.Random, marker: tuple[str, str], relation: str, head: Word) -> Phrase:
    verb, clause = _clause(rng, relation, head)
    comma = Word("", ",", "PUNCT", "punct", verb)
    return Phrase.of(comma, Word(*marker, "SCONJ", "mark", verb)) + clause


def _clause(rng: random.Random, relation: str, head: Word | None) -> tuple[Word, Phrase]:
    """The German verb comes second in a main clause, and last in a clause that has a head."""
    entry = rng.choice(lexicon.VERBS)
    verb = Word(entry.english, entry.german, "VERB", relation, head)
    subject, action = _being(rng, "nominative", "nsubj", verb), Phrase.of(verb)
    adverb, complement = Phrase(), Phrase()
    if rng.random() < 0.3:
        adverb = Phrase.of(Word(*rng.choice(lexicon.ADVERBS), "ADV", "advmod", verb))
    if entry.case:
        complement = _being(rng, entry.case, "obj", verb)
    elif rng.random() < 0.6:
        place = _noun_phrase(rng, rng.choice(lexicon.PLACES), "dative", "obl", verb)
        preposition = Word(*rng.choice(lexicon.PREPOSITIONS), "ADP", "case", place.english[-1])
        complement = Phrase.of(preposition) + place
    english = subject + adverb + action + complement
    german = subject + (adverb + complement + action if head else action + adverb + complement)
    return verb, Phrase(english.english, german.german)


def _being(rng: random.Random, case: str, relation: str, head: Word) -> Phrase:
    if rng.random() < 0.12:
        name = "".join(rng.sample(lexicon.SYLLABLES, 3)).capitalize()
        return Phrase.of(Word(name, name, "PROPN", relation, head))
    return _noun_phrase(rng, rng.choice(lexicon.BEINGS), case, relation, head)


def _noun_phrase(
    rng: random.Random, entry: lexicon.Noun, case: str, relation: str, head: Word
) -> Phrase:
    noun = Word(entry.english, entry.german, "NOUN", relation, head)
    article = rng.choice(["the", "a"])
    german_article, ending = lexicon.DECLENSION[article, case][entry.gender]
    adjectives = [
        Word(english, stem + ending, "ADJ", "amod", noun)
        for english, stem in rng.sample(lexicon.ADJECTIVES, rng.choice([0, 0, 1, 1, 2]))
    ]
    return Phrase.of(Word(article, german_article, "DET", "det", noun), *adjectives, noun)

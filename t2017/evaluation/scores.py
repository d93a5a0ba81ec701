"""BLEU and chrF over raw text. Each score carries a signature that says how it was computed."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.metrics.base import Metric

# sacreBLEU's default tokeniser relies on spaces between words.
TOKENISERS = {"zh": "zh", "ja": "char", "th": "char"}


class Score(NamedTuple):
    name: str
    value: float
    signature: str

    def __str__(self) -> str:
        return f"{self.name:<20}{self.value:6.2f}  {self.signature}"


def bleu(
    hypotheses: Sequence[str], references: Sequence[str], language: str, tokenize: str | None = None
) -> Score:
    """Cased sacreBLEU."""
    return _score("sacreBLEU", bleu_metric(language, tokenize), hypotheses, references)


def bleu_metric(language: str, tokenize: str | None = None, lowercase: bool = False) -> BLEU:
    return BLEU(lowercase, force=True, tokenize=tokenize or TOKENISERS.get(language[:2], "13a"))


def chrf(hypotheses: Sequence[str], references: Sequence[str]) -> Score:
    return _score("chrF2", CHRF(), hypotheses, references)


def compound_split_bleu(
    hypotheses: Sequence[str], references: Sequence[str], language: str
) -> Score:
    """BLEU as the paper's authors computed it. It reads higher than sacreBLEU."""
    from sacremoses import MosesPunctNormalizer, MosesTokenizer

    normaliser, tokeniser = MosesPunctNormalizer(), MosesTokenizer(language)

    def tokenise(line: str) -> str:
        return split_compounds(tokeniser.tokenize(line, return_str=True))

    # Their script normalises the output's punctuation, and not the reference's.
    hypotheses = [tokenise(normaliser.replace_unicode_punct(line)) for line in hypotheses]
    metric = BLEU(tokenize="none", smooth_method="none", force=True)
    score = _score("compound-split BLEU", metric, hypotheses, [*map(tokenise, references)])
    return score._replace(signature=score.signature.replace("tok:none", "tok:moses+hyphens"))


def split_compounds(tokenised: str) -> str:
    return re.sub(r"(\S)-(\S)", r"\1 ##AT##-##AT## \2", tokenised)


def _score(
    name: str, metric: Metric, hypotheses: Sequence[str], references: Sequence[str]
) -> Score:
    if len(hypotheses) != len(references):  # sacreBLEU would score the shorter list's worth.
        raise ValueError(f"{len(hypotheses)} hypotheses for {len(references)} references")
    value = metric.corpus_score(hypotheses, [references]).score
    return Score(name, value, str(metric.get_signature()))

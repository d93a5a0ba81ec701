"""What a caller can ask of a translator, and what each choice falls back on."""

import dataclasses
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

from t2017.config import MAX_BEAM, Config, check
from t2017.decoding.interventions import HeadNames
from t2017.decoding.search import Sampling
from t2017.errors import UserError

# T5's way of asking for a translation, which tells how to split the input and score the output.
LANGUAGES = {"english": "en", "german": "de", "french": "fr", "romanian": "ro"}
TRANSLATE = re.compile("translate ({0}) to ({0})".format("|".join(LANGUAGES)), re.IGNORECASE)

MAX_SAMPLES, MAX_NGRAM = 1024, 32
MBR_TOP_K = 10  # Label smoothing leaves a tenth of the probability on nonsense.


@dataclass(frozen=True)
class Options:
    """None leaves the choice to the model's config. Callers may give these by position."""

    beam: int | None = None
    alpha: float | None = None
    max_length: int | None = None  # The most tokens in an output.
    prefix: str | None = None
    task: str | None = None
    temperature: float | None = None  # This or either of the next two turns sampling on.
    top_k: int | None = None
    top_p: float | None = None
    seed: int = 0
    nbest: int = 1  # How many candidates, or samples, for a line.
    mbr: int | None = None  # Choose among this many samples by minimum Bayes risk.
    target_prefix: str | Iterable[str] | None = None  # How every output begins, or each line's.
    no_repeat: int | None = None  # No run of this many tokens comes twice.
    sentences: bool = False  # Translate each line sentence by sentence.
    mask_heads: HeadNames = ""
    replace: Mapping[str, Any] | None = None  # By an activation's name: an array, or a function.
    penalty_cap: int | None = None

    def applied_to(self, config: Config) -> Config:
        """The config, with the options that it has fields for."""
        data = dataclasses.replace(config.data, **self._given("data", "prefix"))
        if not data.source and (asked := TRANSLATE.match(data.prefix)):
            source, target = (LANGUAGES[name.lower()] for name in asked.groups())
            data = dataclasses.replace(data, source=source, target=target, task="translation")
        data = dataclasses.replace(data, **self._given("data", "task"))
        usual = 1 if self.sampling else max(config.decode.beam, self.nbest)
        beam = check("decode.beam", usual if self.beam is None else self.beam, "beam")
        penalty = self._given("decode", "alpha", "penalty_cap")
        if self.sampling and beam > 1:
            raise UserError("Sampling follows one hypothesis. Leave the beam out, or set it to 1.")
        if not self.sampling and beam < self.nbest:
            raise UserError(f"The {self.nbest} best need a beam of at least {self.nbest}.")
        decode = dataclasses.replace(config.decode, beam=beam, **penalty)
        return dataclasses.replace(config, data=data, decode=decode)

    def _given(self, section: str, *names: str) -> dict[str, Any]:
        """Those of `names` that are set, checked as that section's fields."""
        given = {name: value for name in names if (value := getattr(self, name)) is not None}
        return {name: check(f"{section}.{name}", value, name) for name, value in given.items()}

    @property
    def sampling(self) -> Sampling | None:
        if (self.temperature, self.top_k, self.top_p) == (None, None, None):
            return Sampling(1.0, MBR_TOP_K, 1.0) if self.mbr else None
        return Sampling(float(self.temperature or 1), int(self.top_k or 0), float(self.top_p or 1))

    def checked(self, longest: int) -> Self:
        check("seed", self.seed)
        wholes = {"max_length": longest, "top_k": 10**6, "mbr": MAX_SAMPLES, "no_repeat": MAX_NGRAM}
        for name, most in {**wholes, "temperature": 100, "top_p": 1}.items():
            if getattr(self, name) is not None:
                self._check(name, most, name in wholes)
        self._check("nbest", self.mbr or (MAX_SAMPLES if self.sampling else MAX_BEAM), True)
        return self

    def _check(self, name: str, most: int, whole: bool) -> None:
        value = getattr(self, name)
        if not (isinstance(value, Integral if whole else Real) and 1e-6 <= float(value) <= most):
            kind = "a whole number from 1" if whole else "a number from 1e-06"
            raise UserError(f"{name} must be {kind} to {most}, not {value!r}.")

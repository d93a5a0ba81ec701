"""What a caller can ask of a translator, and what each choice falls back on."""

import dataclasses
import re
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

from t2017.config import Config, check
from t2017.decoding.interventions import HeadNames
from t2017.decoding.search import Sampling
from t2017.errors import UserError

# T5's way of asking for a translation, which tells how to split the input and score the output.
LANGUAGES = {"english": "en", "german": "de", "french": "fr", "romanian": "ro"}
TRANSLATE = re.compile("translate ({0}) to ({0})".format("|".join(LANGUAGES)), re.IGNORECASE)


@dataclass(frozen=True)
class Options:
    """None leaves the choice to the model's config."""

    beam: int | None = None
    alpha: float | None = None
    max_length: int | None = None  # The most tokens in an output.
    prefix: str | None = None
    task: str | None = None
    temperature: float | None = None  # This or either of the next two turns sampling on.
    top_k: int | None = None
    top_p: float | None = None
    seed: int = 0
    mask_heads: HeadNames = ""
    replace: Mapping[str, Any] | None = None  # By an activation's name: an array, or a function.

    def applied_to(self, config: Config) -> Config:
        """The config, with the options that it has fields for."""
        data, decode = config.data, config.decode
        if self.prefix is not None:
            data = dataclasses.replace(data, prefix=check("data.prefix", self.prefix, "prefix"))
        if not data.source and (asked := TRANSLATE.match(data.prefix)):
            source, target = (LANGUAGES[name.lower()] for name in asked.groups())
            data = dataclasses.replace(data, source=source, target=target, task="translation")
        if self.task is not None:
            data = dataclasses.replace(data, task=check("data.task", self.task, "task"))
        beam = self.beam if self.beam is not None else 1 if self.sampling else decode.beam
        alpha = decode.alpha if self.alpha is None else self.alpha
        beam, alpha = check("decode.beam", beam, "beam"), check("decode.alpha", alpha, "alpha")
        if self.sampling and beam > 1:
            raise UserError("Sampling follows one hypothesis. Leave the beam out, or set it to 1.")
        decode = dataclasses.replace(decode, beam=beam, alpha=alpha)
        return dataclasses.replace(config, data=data, decode=decode)

    @property
    def sampling(self) -> Sampling | None:
        if (self.temperature, self.top_k, self.top_p) == (None, None, None):
            return None
        return Sampling(float(self.temperature or 1), int(self.top_k or 0), float(self.top_p or 1))

    def checked(self, longest: int) -> Self:
        check("seed", self.seed)
        limits = {"max_length": longest, "top_k": 10**6, "temperature": 100, "top_p": 1}
        for name, most in limits.items():
            whole, value = name in ("max_length", "top_k"), getattr(self, name)
            if value is not None and not (
                isinstance(value, Integral if whole else Real) and 1e-6 <= float(value) <= most
            ):
                kind = "a whole number" if whole else "a number"
                raise UserError(
                    f"{name} must be {kind} from {1 if whole else 1e-6} to {most}, not {value!r}."
                )
        return self

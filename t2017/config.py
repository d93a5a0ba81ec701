"""Every setting, with its default, its meaning and its range. The defaults are the paper's base."""

import dataclasses
import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self, cast

from t2017.errors import UserError
from t2017.head_names import KINDS, Head, select_heads

MAX_BEAM = 64
MAX_LENGTH = 2048
RELEVANCE_STEPS = 1000  # In a study of heads, each takes a backward pass of its own.
PRECISIONS = ("float32", "bfloat16")
SEARCH_PRECISIONS = ("auto", *PRECISIONS, "int8")
AUTO = -1  # In these fields, it leaves the value to follow the size of the corpus.
AUTO_FIELDS = ("data.hold_out", "data.vocab_size", "train.steps", "model.dropout")


def setting[T](
    default: T, meaning: str, low: float = 0, high: float = math.inf, choices: tuple[T, ...] = ()
) -> T:
    """A field whose value is one of `choices` or, if a number, lies from `low` to `high`."""
    metadata = {"meaning": meaning, "low": low, "high": high, "choices": choices}
    return cast(T, dataclasses.field(default=default, metadata=metadata))


@dataclass(frozen=True)
class DataConfig:
    source: str = setting("en", "Language code of the source side, or its column in a table.")
    target: str = setting("de", "The same for the target side.")
    train: str = setting("", "Training text: a prefix, a file of pairs, `multi30k` or `tfds:NAME`.")
    valid: str = setting("", "Validation text. If empty, a named corpus supplies its own.")
    test: str = setting("", "Test text, likewise. Training never opens it.")
    columns: str = setting("", "A table's columns, if not those two: names or numbers, as `2,1`.")
    weights: str = setting("", "Each training corpus's share of a batch, as `3,1`. Empty: by size.")
    hold_out: int = setting(
        AUTO, "With no validation text, pairs taken from training. -1 is 5%, up to 1,000."
    )
    task: str = setting(
        "translation",
        "A prompt is never split, and its answer may be long.",
        choices=("translation", "prompt"),
    )
    prefix: str = setting("", "Text put before every source, in training and afterwards.")
    vocab_size: int = setting(37_000, "Pieces in the joint BPE vocabulary.", 4, 1_000_000)
    subword_dropout: float = setting(0.0, "Chance of skipping a merge, in training.", high=0.99)
    encodings: int = setting(8, "With that, how many sampled encodings the run keeps.", 1, 1000)
    vocab: str = setting("", "A SentencePiece model to use instead of learning one.")
    max_length: int = setting(256, "Pairs with more tokens on a side are dropped.", 2, MAX_LENGTH)
    cache_dir: str = setting("", "Downloads and token caches. If empty, `$T2017_CACHE_DIR`.")
    tfds_dir: str = setting("", "tfds's data. If empty, `$TFDS_DATA_DIR`, or else in the cache.")

    def __post_init__(self) -> None:
        if self.columns and self.columns.count(",") != 1:
            raise UserError(f"data.columns is the source's and the target's, not {self.columns!r}.")
        if not all(0 < share < math.inf for share in self.shares):
            raise UserError(f"data.weights must be numbers above 0, not {self.weights!r}.")

    @property
    def shares(self) -> list[float]:
        try:
            return [float(weight) for weight in self.weights.split(",")] if self.weights else []
        except ValueError:
            return [math.nan]


@dataclass(frozen=True)
class ModelConfig:
    d_model: int = setting(512, "Width of the embeddings and of every sub-layer's output.", low=1)
    d_ff: int = setting(2048, "Inner width of the feed-forward networks.", low=1)
    heads: int = setting(8, "Heads in each attention sub-layer.", low=1)
    d_k: int = setting(0, "Width of a head's queries and keys. 0 is `d_model / heads`.")
    d_v: int = setting(0, "Width of a head's values. 0 is `d_model / heads`.")
    encoder_layers: int = setting(6, "Layers in the encoder.", low=1)
    decoder_layers: int = setting(6, "Layers in the decoder.", low=1)
    dropout: float = setting(0.1, "Dropout on the embeddings and sub-layer outputs.", high=0.99)
    ff_dropout: float = setting(0.0, "Dropout inside the feed-forward networks.", high=0.99)
    token_dropout: float = setting(0.0, "Chance of blanking an input token.", high=0.99)
    positions: str = setting(
        "sinusoidal", "Position encoding.", choices=("sinusoidal", "learned", "relative", "rotary")
    )
    max_positions: int = setting(512, "Rows in the table of learned positions.", low=1)
    pre_norm: bool = setting(False, "Normalise before each sub-layer and after each stack.")
    norm_eps: float = setting(1e-5, "Added to the variance in normalisation.", low=1e-30)
    norm: str = setting("layer", "`rms` neither centres nor adds a bias.", choices=("layer", "rms"))
    activation: str = setting(
        "relu", "Of the feed-forward networks.", choices=("relu", "gelu", "gelu_tanh", "silu")
    )
    gated: bool = setting(False, "Multiply the activation by a second projection (GEGLU, SwiGLU).")
    biases: bool = setting(True, "Add a bias after each projection.")
    kv_heads: int = setting(0, "Key and value heads, each shared by a group. 0 is `heads`.")
    tied_output: bool = setting(True, "Project the output with the embedding matrix.")
    output_bias: bool = setting(False, "Add a learned bias to the logits.")
    relative_buckets: int = setting(32, "Bands of distances, with relative positions.", low=4)
    relative_distance: int = setting(
        128, "Where the last of those bands begins.", low=2, high=MAX_LENGTH
    )
    removed_heads: str = setting("", "Heads that the model lacks, such as `encoder:0:3 cross:1`.")

    def __post_init__(self) -> None:
        object.__setattr__(self, "kv_heads", self.kv_heads or self.heads)
        for name in ("d_k", "d_v"):
            if getattr(self, name) == 0:
                if self.d_model % self.heads:
                    raise UserError(
                        f"model.heads={self.heads} does not divide model.d_model={self.d_model}. "
                        "Change one of them, or set model.d_k and model.d_v."
                    )
                object.__setattr__(self, name, self.d_model // self.heads)
        if self.heads % self.kv_heads:
            raise UserError(f"model.kv_heads={self.kv_heads} must divide model.heads={self.heads}.")
        if self.positions == "rotary" and self.d_k % 2:
            raise UserError(f"Rotary positions turn pairs, so model.d_k={self.d_k} must be even.")
        if self.relative_distance <= self.relative_buckets // 2:
            raise UserError("model.relative_distance must be over half of model.relative_buckets.")
        _remaining_heads(self)  # Refuses a name that matches none.

    @property
    def longest_sentence(self) -> int:
        """The most tokens that the model takes or writes as one sentence."""
        return self.max_positions if self.positions == "learned" else MAX_LENGTH

    def attention_layers(self, kinds: Sequence[str] = KINDS) -> list[tuple[str, int]]:
        """Each attention sub-layer's kind and layer."""
        depth = {"encoder": self.encoder_layers}
        return [(kind, i) for kind in kinds for i in range(depth.get(kind, self.decoder_layers))]

    def all_heads(self, kinds: Sequence[str] = KINDS) -> list[Head]:
        return [head for head in _remaining_heads(self) if head.kind in kinds]

    def kept(self, kind: str, layer: int) -> tuple[int, ...]:
        """The numbers of the heads that a sub-layer has."""
        return tuple(head.head for head in _remaining_heads(self) if head[:2] == (kind, layer))

    def groups(self, heads: Sequence[int]) -> list[int]:
        """The key and value head of each of `heads`."""
        return [head * self.kv_heads // self.heads for head in heads]


@functools.lru_cache
def _remaining_heads(model: ModelConfig) -> list[Head]:
    heads = [Head(*place, h) for place in model.attention_layers() for h in range(model.heads)]
    removed = set(select_heads(model.removed_heads, heads))
    return [head for head in heads if head not in removed]


@dataclass(frozen=True)
class OptimizerConfig:
    name: str = setting(
        "adam", "Muon takes the layers' matrices; Adam keeps the rest.", choices=("adam", "muon")
    )
    learning_rate: float = setting(0.0, "Adam's peak rate. 0 is `(d_model * warmup) ** -0.5`.")
    muon_rate: float = setting(0.01, "Muon's peak rate.")
    warmup: int = setting(4000, "Updates over which the rate rises to its peak.", low=1)
    decay: str = setting("rsqrt", "How the rate falls after its peak.", choices=("rsqrt", "linear"))
    beta1: float = setting(0.9, "Decay of Adam's first moment.", high=0.999999)
    beta2: float = setting(0.98, "Decay of Adam's second moment.", high=0.999999)
    eps: float = setting(1e-9, "Added to Adam's denominator.", low=1e-30)
    weight_decay: float = setting(0.0, "Decoupled weight decay on the layers' matrices.")


@dataclass(frozen=True)
class TrainConfig:
    steps: int = setting(100_000, "Updates in the whole run.", low=1)
    batch_tokens: int = setting(25_000, "Real target tokens an update, over all devices.", low=1)
    micro_tokens: int = setting(0, "Most tokens a device takes at once. 0 fits them to its memory.")
    label_smoothing: float = setting(0.1, "Probability moved to the wrong tokens.", high=0.99)
    r_drop: float = setting(0.0, "Weight of the divergence between two passes with dropout.")
    both_directions: float = setting(
        0.0, "Share of the run, from its start, in which half the rows are reversed.", high=1
    )
    ema: float = setting(0.0, "Decay of a running average of the weights. 0 keeps none.", high=1)
    patience: int = setting(0, "Stop after this many validations without a gain. 0 never does.")
    precision: str = setting(
        "auto", "Of matrix products. `auto` follows the hardware.", choices=("auto", *PRECISIONS)
    )
    freeze: str = setting("", "Parts that do not train, such as `embedding,encoder`.")
    remat: bool = setting(False, "Recompute each layer in the backward pass, to save memory.")
    deterministic: bool = setting(False, "On GPUs, use only kernels that repeat bit for bit.")
    profile: bool = setting(False, "Trace three updates of each start, into `tensorboard/`.")
    log_every: int = setting(100, "Updates between rows of `metrics.jsonl`.", low=1)
    eval_every: int = setting(3000, "Updates between validations.", low=1)
    checkpoint_every: int = setting(1500, "Updates between checkpoints.", low=1)
    keep_every: int = setting(0, "Updates between checkpoints kept for good. 0 keeps none.")
    average: int = setting(5, "How many of the last checkpoints are kept and averaged.", low=1)

    @property
    def passes(self) -> int:
        """How often an update runs the model on each row."""
        return 2 if self.r_drop else 1


@dataclass(frozen=True)
class DecodeConfig:
    beam: int = setting(4, "Beam size. 1 is greedy search.", low=1, high=MAX_BEAM)
    alpha: float = setting(0.6, "Exponent of the length penalty.", high=10)
    penalty_cap: int = setting(
        0,
        "Tokens beyond its input's at which an output's penalty stops growing. 0 is never.",
        0,
        MAX_LENGTH,
    )
    extra_length: int = setting(50, "Tokens an output may have beyond its input's.", 0, MAX_LENGTH)


@dataclass(frozen=True)
class PruneConfig:
    keep: int = setting(0, "Train a gate on each head, until this many are open. 0 has no gates.")
    heads: str = setting("encoder", "Which heads have gates.", choices=("encoder", "all"))
    penalty: float = setting(0.02, "Weight of the gates' L0 norm, for each head in excess.")
    gate_rate: float = setting(0.1, "Adam's rate for the gates.")

    @property
    def kinds(self) -> tuple[str, ...]:
        return KINDS if self.heads == "all" else (self.heads,)


@dataclass(frozen=True)
class MeshConfig:
    data: int = setting(0, "Devices that split the batch. 0 takes what the other axes leave.")
    fsdp: int = setting(1, "Devices that split the batch, weights and optimizer state.", low=1)
    tensor: int = setting(1, "Devices that split heads, feed-forward units and logits.", low=1)


@dataclass(frozen=True)
class Config:
    seed: int = setting(0, "Seeds the weights, the order of batches and dropout.", high=2**31 - 1)
    init_from: str = setting("", "A MODEL to start from, with its architecture and vocabulary.")
    data: DataConfig = DataConfig()
    model: ModelConfig = ModelConfig()
    optimizer: OptimizerConfig = OptimizerConfig()
    train: TrainConfig = TrainConfig()
    decode: DecodeConfig = DecodeConfig()
    prune: PruneConfig = PruneConfig()
    mesh: MeshConfig = MeshConfig()

    def __post_init__(self) -> None:
        longest = self.data.max_length + self.decode.extra_length
        if self.model.positions == "learned" and self.model.max_positions < longest:
            raise UserError(
                f"model.max_positions={self.model.max_positions} is too few for data.max_length "
                f"plus decode.extra_length. Set it to at least {longest}."
            )

    @property
    def prunable_heads(self) -> list[Head]:
        return self.model.all_heads(self.prune.kinds)

    def value(self, name: str) -> Any:
        return functools.reduce(getattr, name.split("."), self)

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Check and freeze nested settings. Those left out keep their defaults."""
        checked: dict[str, Any] = {}
        for name, value in flatten(values):
            assign(checked, name, value)
        sections = {field.name: cast(type, field.type) for field in dataclasses.fields(cls)}
        return cls(
            **{k: sections[k](**v) if isinstance(v, dict) else v for k, v in checked.items()}
        )


def _fields(section: Any, prefix: str = "") -> Iterator[tuple[str, dataclasses.Field[Any]]]:
    for field in dataclasses.fields(section):
        if dataclasses.is_dataclass(field.type):
            yield from _fields(field.type, f"{field.name}.")
        else:
            yield prefix + field.name, field


FIELDS = dict(_fields(Config))


def flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested settings as dotted names and values."""
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def set_by_init(name: str) -> bool:
    """Whether the field comes from the model of `init_from`, where there is one."""
    return name == "data.vocab_size" or (name.startswith("model.") and "dropout" not in name)


def assign(values: dict[str, Any], name: str, value: Any) -> None:
    """Check `value`, and put it in nested settings under its dotted name."""
    section, _, field = name.rpartition(".")
    (values.setdefault(section, {}) if section else values)[field] = check(name, value)


def find_field(name: str) -> dataclasses.Field[Any]:
    """The field of a dotted name. A misspelt name is refused with the nearest one."""
    if name in FIELDS:
        return FIELDS[name]
    from difflib import SequenceMatcher

    def likeness(known: str) -> float:  # The last part counts twice: sections get mixed up.
        pairs = [(name, known), (name.split(".")[-1], known.split(".")[-1])]
        return sum(SequenceMatcher(None, *pair).ratio() for pair in pairs)

    raise UserError(f"There is no config field {name}. Did you mean {max(FIELDS, key=likeness)}?")


def check(name: str, value: Any, called: str | None = None) -> Any:
    """`value` as the type of the field `name`, or a refusal that calls it `called`."""
    field = find_field(name)
    low, high, choices = (field.metadata[key] for key in ("low", "high", "choices"))
    if field.type in (int, float):
        numeric = isinstance(value, Integral if field.type is int else Real)
        allowed = numeric and type(value) is not bool and low <= value <= high and value != math.inf
        allowed |= numeric and name in AUTO_FIELDS and value == AUTO
        wanted = "a whole number" if field.type is int else "a number"
        wanted += f" of at least {low}" if high == math.inf else f" from {low} to {high}"
    elif choices:
        allowed, wanted = value in choices, f"one of {', '.join(choices)}"
    else:
        allowed = type(value) is field.type
        wanted = "true or false" if field.type is bool else "text"
    if not allowed:
        raise UserError(f"{called or name} must be {wanted}, not {value!r}.")
    return cast(type, field.type)(value)

"""Text pairs from TensorFlow Datasets, without TensorFlow."""

import difflib
import importlib
import itertools
import logging
import os
import sys
from pathlib import Path
from typing import Any

from t2017.config import DataConfig
from t2017.data.store import stored
from t2017.errors import UserError, needs_extra
from t2017.files import cache_root, is_remote, replacing, waiting_lock
from t2017.progress import track

log = logging.getLogger(__name__)

SPLITS = {"train": ["train"], "valid": ["validation", "valid", "dev"], "test": ["test"]}
GROUPS = ("translate", "text", "text_simplification", "summarization", "question_answering")
RECORDS_A_READ = 20_000


def fetch(name: str, split: str, data: DataConfig) -> tuple[Path, Path] | None:
    """A split of `NAME` or `NAME@SPLIT` as two text files, or None if it has no such split.

    Records are slow to parse, so they are copied out once, in the order that tfds stores them.
    """
    name, _, chosen = name.partition("@")
    builder = _prepared_builder(name, data)
    present = [option for option in SPLITS[split] if option in builder.info.splits]
    if not (chosen := chosen or "".join(present[:1])):
        return None
    try:
        records = builder.as_data_source(chosen)
    except (ValueError, KeyError, AssertionError, NotImplementedError) as error:
        raise UserError(
            f"Cannot read the split {chosen} of tfds:{name}: {_brief(error)}"
        ) from error

    def build(folder: Path) -> None:
        starts = range(0, len(records), RECORDS_A_READ)
        with replacing(folder / "source") as sources, replacing(folder / "target") as targets:
            for start in track(starts, len(starts), f"Reading {name} {chosen}"):
                indices = range(start, min(start + RECORDS_A_READ, len(records)))
                for record in records.__getitems__(list(indices)):
                    sources.write(record[data.source].replace(b"\n", b" ") + b"\n")
                    targets.write(record[data.target].replace(b"\n", b" ") + b"\n")

    sizes = {str(key): info.num_bytes for key, info in builder.info.splits.items()}
    key = [builder.data_dir, sizes, chosen, data.source, data.target]
    folder = stored(data, "tfds-text", key, build)
    return folder / "source", folder / "target"


def data_dir(data: DataConfig) -> str:
    chosen = data.tfds_dir or os.environ.get("TFDS_DATA_DIR") or cache_root(data.cache_dir) / "tfds"
    return str(chosen) if is_remote(chosen) else str(Path(chosen).expanduser().absolute())


def _prepared_builder(name: str, data: DataConfig) -> Any:
    with needs_extra("tfds", f"tfds:{name}"):
        import tensorflow_datasets as tfds
    for group in GROUPS:  # tfds does not know a data set until its group is imported.
        importlib.import_module(f"tensorflow_datasets.{group}")
    tfds.core.utils.gcs_utils._is_gcs_disabled = True  # It would look there for every data set.
    logging.getLogger("absl").setLevel(logging.CRITICAL)
    folder = data_dir(data)
    try:
        builder = tfds.builder(name, data_dir=folder)
    except (ValueError, TypeError, AssertionError) as error:
        raise UserError(f"Cannot open tfds:{name}. {_alternatives(tfds, name, error)}") from error

    features = builder.info.features
    texts = [key for key in features if isinstance(features[key], tfds.features.Text)]
    if data.source not in texts or data.target not in texts:
        raise UserError(
            f"tfds:{name} has the text fields {', '.join(texts) or '(none)'}. Set data.source and "
            f"data.target, now {data.source} and {data.target}, to two of them."
        )
    if builder.is_prepared():
        return builder
    with waiting_lock(Path(cache_root(data.cache_dir) if is_remote(folder) else folder, ".lock")):
        _download_and_prepare(tfds, builder, folder)
    return tfds.builder(name, data_dir=folder)  # Another process may have done the work.


def _alternatives(tfds: Any, name: str, error: Exception) -> str:
    known, kind = tfds.list_builders(with_community_datasets=False), name.partition("/")[0]
    if kind in known and (configs := tfds.builder_cls(kind).builder_configs):
        known = [f"{kind}/{config}" for config in configs]
    if name in known:
        return _brief(error)
    return f"Did you mean {' or '.join(difflib.get_close_matches(name, known, 5, cutoff=0))}?"


def _download_and_prepare(tfds: Any, builder: Any, folder: str) -> None:
    from t2017.data.tfds_patches import patched

    log.info("Preparing tfds:%s in %s. This is done once.", builder.info.full_name, folder)
    if not sys.stderr.isatty():
        tfds.disable_progress_bar()
    try:
        with patched(builder):
            builder.download_and_prepare(
                file_format="array_record",  # The default format needs TensorFlow.
                download_config=tfds.download.DownloadConfig(try_download_gcs=False),
            )
    except Exception as error:  # Each data set's own code runs here.
        urls = "".join(f"\n  {url}" for url in _archive_urls(builder))
        raise UserError(
            f"Could not prepare tfds:{builder.info.full_name}: {_brief(error)} If you have its "
            f"archives or can fetch them another way, put them in {folder}/downloads/manual under "
            f"their own names, and run the same command.{urls}"
        ) from error


def _archive_urls(builder: Any) -> list[str]:
    from tensorflow_datasets.translate import wmt

    if not isinstance(builder, wmt.WmtTranslate):
        return list(builder.url_infos or ())
    language = builder.builder_config.language_pair[0]
    parts = (wmt.DATASET_MAP[name] for name in itertools.chain(*builder.subsets.values()))
    return sorted({url for part in parts for url in part.get_url(language)})


def _brief(error: Exception) -> str:
    first_line = str(error).strip().split("\n")[0] or type(error).__name__
    return first_line[:400].rstrip(".:") + "."

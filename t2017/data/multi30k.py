"""Downloading Multi30k (Elliott et al. 2016), for non-commercial research and education."""

import gzip
import logging
import zlib
from pathlib import Path
from typing import Any

from t2017.errors import UserError

log = logging.getLogger(__name__)

COMMIT = "a3d2e0d26b56f3846f66a952536ffed4e401d05a"
URL = f"https://raw.githubusercontent.com/multi30k/dataset/{COMMIT}/data/task1/raw"
STEMS = {"train": "train", "valid": "val", "test": "test_2016_flickr"}
SHA256 = {  # Of the text, after decompression.
    "train.en": "460a15fbd157e34a7a9957ee388c1ca247fe47af3ef25fb50442af6c274e0fc6",
    "train.de": "2c2b73fd2b548fbcde3a875e0a78d6ee94d498bfdee6bd3eae3945779e9ddf72",
    "train.fr": "5925a3c18f1587b6b54b87743106e6e8ab93618edb6f65d19eac0621f853a10d",
    "val.en": "1f2a23d992769b5b3d209b0a10dd0b77c08cceb1f20dfb97ed0aafa49d107227",
    "val.de": "660e09eb7e1da2f856ea13ee5ad3cf6d36b3d5b0b733c857e94c5747a3dfc660",
    "val.fr": "5304e444d842e962b2dda4d816b70b22a1765b15401642b7ca37a67477e708dc",
    "test_2016_flickr.en": "399a4382932c1aadd3ceb9bef1008d388a64c76d4ae4e9d4728c6f4301cac182",
    "test_2016_flickr.de": "4be6b5b3236b79c25475c6bb829800a7ce559e9ba7a1f6c2394fe4d40be46d16",
    "test_2016_flickr.fr": "cb3160d69b002bb638e66cc7612fcd56cb0af82eadc9c142dedc438afb885ef6",
}


def fetch(split: str, language: str, folder: Path) -> Path:
    """One side of one split, downloaded unless `folder` already has it intact."""
    import pooch

    name = f"{STEMS[split]}.{language}"
    if name not in SHA256:
        raise UserError(
            f"multi30k has no {language}. Set data.source and data.target to en, de or fr."
        )
    url = f"{URL}/{name}.gz"
    pooch.get_logger().setLevel(logging.WARNING)
    try:
        return Path(pooch.retrieve(url, SHA256[name], name, folder, downloader=_download_text))
    except (OSError, EOFError, zlib.error, ValueError) as error:
        # pooch reports a wrong checksum as a ValueError.
        cause = "its checksum is wrong" if type(error) is ValueError else type(error).__name__
        raise UserError(
            f"Could not download {url} ({cause}). Try again, or fetch it another way and "
            f"unpack it as {folder / name}."
        ) from error


def _download_text(url: str, destination: str, pooch_instance: Any) -> None:
    import pooch

    log.info("Downloading %s", url)
    pooch.HTTPDownloader(timeout=30)(url, destination, pooch_instance)
    path = Path(destination)
    path.write_bytes(gzip.decompress(path.read_bytes()))

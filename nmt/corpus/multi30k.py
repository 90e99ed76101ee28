"""Provides the named corpus `multi30k` (Elliott, Frank, Sima'an and Specia, 2016), downloaded on first use."""

from importlib.resources import files
from pathlib import Path

from nmt.corpus.downloads import DownloadFailed, download, folder_of
from nmt.errors import RunError, UserError
from nmt.languages import base_code

URL = "https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/"


def checksums() -> dict[str, str]:
    """Returns the SHA-256 of each of the corpus's files, by its name."""
    rows = files("nmt.corpus").joinpath("multi30k.sha256").read_text().splitlines()
    return {name: checksum for checksum, name in map(str.split, rows)}


def fetch(split: str, language: str) -> Path:
    """Returns the path of one language's file of a split, after downloading it if needed and checking it."""
    import pooch  # slow to import, and only named corpora need it

    known = checksums()
    name = f"{split}.{base_code(language)}.gz"
    if name not in known:
        languages = [file.split(".")[1] for file in known if file.startswith(f"{split}.")]
        if languages:
            raise UserError(f"multi30k's `split: {split}` has {', '.join(languages)}, but not {language}.")
        splits = sorted({file.split(".")[0] for file in known})
        raise UserError(f"multi30k has no `split: {split}`. Choose from {', '.join(splits)}.")
    folder = folder_of("multi30k")
    path = folder / name
    if path.exists():
        if pooch.file_hash(str(path)) != known[name]:
            raise UserError(f"{path} is damaged: its SHA-256 is wrong. Delete it, and it is downloaded again.")
        return path
    try:
        download(URL + name, path, known[name])
    except DownloadFailed as error:
        raise RunError(
            f"could not download {URL}{name} ({error}). Check the network, or put the file in "
            f"{folder} yourself. NMT_DATA_DIR names another folder that holds multi30k/."
        ) from error
    return path

"""Places that may be in a bucket. Such a place has a mirror on this disk, which lasts as long as
the process, so that everything else works on paths."""

import atexit
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import mkdtemp
from typing import Any
from urllib.parse import quote, unquote

from segmentry.skills.errors import InputError, StoreError, require_extra

_URL = re.compile(r"(?P<host>(?P<protocol>[a-zA-Z][\w+]+)://[^/]*)(?P<path>.*)", re.DOTALL)
_EXTRAS = {
    **dict.fromkeys(["s3", "s3a"], ("s3", "s3fs")),
    **dict.fromkeys(["gs", "gcs"], ("gcs", "gcsfs")),
    **dict.fromkeys(["abfs", "abfss", "az"], ("azure", "adlfs")),
}
_versions: dict[Path, str] = {}  # of the data files in the mirror


def is_store(name: str | None) -> bool:
    """Whether it is a URL of files, and not a path or a database's URL."""
    if not (found := _URL.fullmatch(name or "")):
        return False
    import fsspec

    return found["protocol"] in (*_EXTRAS, *fsspec.available_protocols())


def is_database(name: str | None) -> bool:
    return _URL.fullmatch(name or "") is not None and not is_store(name)


@cache
def _mirror() -> Path:
    root = Path(mkdtemp(prefix="segmentry-mirror-")).resolve()
    atexit.register(shutil.rmtree, root, ignore_errors=True)
    return root


def place(name: str) -> Path:
    """A path as it is, or a URL's mirror."""
    found = _URL.fullmatch(name)
    if found is None:
        return Path(name).expanduser()
    if found["host"] == "file://":
        return Path(found["path"])
    if not is_store(name) or ".." in found["path"].split("/"):
        raise InputError(f"{name} is no folder, and no URL such as s3://bucket/runs.")
    return _mirror() / quote(found["host"], safe="") / found["path"].strip("/")


def url_of(path: Path) -> str | None:
    """The URL that a path is the mirror of."""
    if not (_mirror.cache_info().currsize and _mirror() in path.parents):
        return None
    host, *parts = path.relative_to(_mirror()).parts
    return "/".join([unquote(host), *parts])


def shown(path: Path) -> str:
    """What to call a place, for a person or for another machine."""
    return url_of(path) or str(path)


@contextmanager
def opened(path: Path) -> Iterator[tuple[Any, str]]:
    """The file system and the key that a mirror's path stands for."""
    import fsspec

    url = shown(path)
    if extra := _EXTRAS.get(url.partition(":")[0]):
        require_extra(extra[0], url, extra[1])
    try:
        yield fsspec.core.url_to_fs(url, use_listings_cache=False, skip_instance_cache=True)
    except InputError:
        raise
    except Exception as error:  # noqa: BLE001 - each store's client has errors of its own
        raise StoreError(
            f"{url} could not be used ({type(error).__name__}: {str(error)[:200]}). Check the URL, "
            "and the credentials in the store's usual variables or in --storage-block; then run "
            "again."
        ) from None


def downloaded(source: str) -> Path:
    """Where a file, a folder or a glob is on this disk. A URL's files are brought up to date."""
    path = place(source)
    if url_of(path):
        _download(path)
        # Only a Delta table's log says which of its files are live. We may have no right to look.
        for folder in path.parents if "=" in source or "*" in source else ():
            if url_of(folder) and "*" not in str(folder) and "=" not in folder.name:
                with suppress(StoreError):
                    _download(folder / "_delta_log")
    return path


def _file_or_folder(store: Any, key: str) -> dict[str, Any]:
    """Reading one object needs no right to list, and adlfs cannot `find` one."""
    with suppress(FileNotFoundError):
        if (info := store.info(key))["type"] == "file":
            return {key: info}
    return dict(store.find(key, detail=True))


def make_folder(store: Any, key: str) -> None:
    if not store.async_impl:  # a bucket has no folders to make, and we must make no bucket
        store.makedirs(key, exist_ok=True)


def _download(path: Path) -> None:
    from fsspec.utils import tokenize

    root = next(each for each in (path, *path.parents) if not re.search(r"[*?]", str(each)))
    with opened(root) as (store, key):
        if root == path:
            listed = _file_or_folder(store, key)
            present = [path, *path.rglob("*")]
        else:
            pattern = str(path.relative_to(root))
            listed, present = store.glob(f"{key}/{pattern}", detail=True), list(root.glob(pattern))
        files = {
            root / name.removeprefix(key).lstrip("/"): info | {"name": name}
            for name, info in listed.items()
            if info["type"] == "file" and not name.endswith("/") and ".." not in name.split("/")
        }
        for gone in (file for file in present if file.is_file() and file not in files):
            gone.unlink()
        for file, info in files.items():
            if not file.exists() or _versions.get(file) != tokenize(info):
                _versions.pop(file, None)
                file.parent.mkdir(parents=True, exist_ok=True)
                store.get_file(info["name"], str(file))
                _versions[file] = tokenize(info)

"""Where a trained name proxy is kept between processes: in a home, and in the user's cache."""

import hashlib
import os
import shutil
from contextlib import suppress
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path
from safetensors import SafetensorError

from fairness_core.progress import Progress, silent
from fairness_core.proxy.census import build_name_tables
from fairness_core.proxy.name_proxy import MANIFEST, NameProxy
from fairness_core.proxy.settings import NameFiles, Training


def find_proxy(home: Path, progress: Progress = silent) -> NameProxy:
    """The newest sound proxy that the pipeline trained in `home`, or else the cached one."""
    manifests = home.glob(f"store/shared/name_proxy/[!.]*/{MANIFEST}")
    for manifest in sorted(manifests, key=lambda path: -path.stat().st_mtime):
        proxy = _load(manifest.parent)
        if proxy and all(check.passed or not check.blocking for check in proxy.quality.checks):
            return proxy
    return cached_proxy(NameFiles(), Training(), progress)


def cached_proxy(files: NameFiles, settings: Training, progress: Progress = silent) -> NameProxy:
    """The proxy of these files and settings, trained only if the user's cache lacks it.

    The cache holds nothing of any record. It is DISPARITY_CACHE, or else the system's usual one.
    Where it cannot be written to, the proxy is trained and not kept.
    """
    cache = Path(os.environ.get("DISPARITY_CACHE") or user_cache_path("disparity-audit"))
    folder, trained = cache.expanduser() / f"name_proxy-{_key(files, settings)}", None

    def train() -> NameProxy:
        return NameProxy.train(build_name_tables(files), settings, progress)

    if found := _load(folder):
        return found
    # Whoever comes second waits for the first, and then finds the result.
    with suppress(OSError), FileLock(folder.with_suffix(".lock")):
        if found := _load(folder):
            return found
        trained = train()
        trained.save(draft := folder.with_suffix(".draft"))
        shutil.rmtree(folder, ignore_errors=True)
        draft.rename(folder)
    return trained or train()


def _key(files: NameFiles, settings: Training) -> str:
    """A digest of all that the proxy depends on: the name lists, the settings and the code."""
    key = hashlib.sha256(settings.model_dump_json().encode())
    for path in (*vars(files).values(), *sorted(Path(__file__).parent.glob("*.py"))):
        key.update(hashlib.sha256(path.read_bytes()).digest())
    return key.hexdigest()[:20]


def _load(folder: Path) -> NameProxy | None:
    """None if it is missing or damaged."""
    with suppress(OSError, ValueError, SafetensorError):
        return NameProxy.load(folder)
    return None

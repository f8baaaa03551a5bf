"""The versions that a run records."""

import platform
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version


@cache
def our_version() -> str:
    return version("scoregate")


@cache
def versions() -> dict[str, str]:
    found = {"scoregate": our_version(), "python": platform.python_version()}
    for package in ("polars", "numpy", "prefect", "distributed", "openai"):
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    return found

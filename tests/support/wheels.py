"""An environment that has scoregate, and other packages, from wheels that were really built."""

import compileall
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile

from tests.support.project import REPOSITORY

SOURCE = "api", "cli", "flows", "tasks", "suite", "reports", "scorers", "systems", "calls", "core"


def python_with_the_wheel(folder):
    """A new environment that has scoregate from its wheel, and borrows the dependencies of this one."""
    source, environment = folder / "source", folder / "environment"
    for name in SOURCE:
        shutil.copytree(REPOSITORY / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(REPOSITORY / name, source)
    venv.create(environment, symlinks=True)
    packages = install(source, environment / "bin/python")
    assert {path.name.partition("-")[0] for path in packages.iterdir()} == {"scoregate"}
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return environment / "bin/python"


def install(source, python):
    """Uses the source up, and returns the folder of the installed packages."""
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-P", "-c", build], cwd=source, check=True, capture_output=True)
    (packages,), (wheel,) = python.parents[1].glob("lib/*/site-packages"), source.glob("dist/*.whl")
    # A wheel of plain Python is installed by unpacking it.
    zipfile.ZipFile(wheel).extractall(packages)
    compileall.compile_dir(packages, quiet=1)
    shutil.rmtree(source)
    return packages

"""What the source imports, `pyproject.toml` declares."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.project import REPOSITORY
from tests.support.wheels import SOURCE

# The plugin runs inside pytest, and the other two are zstd before and from Python 3.14.
BROUGHT_BY_OTHERS = {"scoregate", "pytest", "backports", "compression"}


def imported():
    for file in (file for folder in SOURCE for file in (REPOSITORY / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module


def test_every_package_that_is_imported_is_declared_with_a_lower_bound():
    listed = map(Requirement, tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["dependencies"])
    declared = {canonicalize_name(one.name) for one in listed if ">=" in str(one.specifier)}
    modules = {name.partition(".")[0] for name in imported()} - sys.stdlib_module_names - BROUGHT_BY_OTHERS
    homes = packages_distributions()
    assert "polars" in modules
    assert [name for name in modules if declared.isdisjoint(map(canonicalize_name, homes[name]))] == []

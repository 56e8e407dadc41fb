"""What the product imports is what it declares."""

import ast
import re
import sys
import tomllib
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def imported():
    """The modules of other packages. `from a import b` may name one too."""
    names = set()
    for path in (ROOT / "profiler").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                names |= {f"{node.module}.{alias.name}" for alias in node.names}
    return {n for n in names if n.partition(".")[0] not in {"profiler", *sys.stdlib_module_names}}


def file_of(name):
    try:
        return find_spec(name).origin
    except (ModuleNotFoundError, AttributeError):
        return file_of(name.rpartition(".")[0])


def test_each_imported_module_is_of_a_declared_package():
    declared = [distribution(re.match(r"[\w.-]+", each)[0]) for each in PROJECT["dependencies"]]
    files = {str(file.locate()) for package in declared for file in package.files}

    assert sorted(name for name in imported() if file_of(name) not in files) == []


def test_nothing_private_is_imported():
    assert sorted(name for name in imported() if "._" in name) == []

"""Installs the packages that a tool under tests/tools lists."""

import os
import subprocess

from tests.support.programs import program


def install(directory):
    path = f"{program('node').parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(
        [program("npm"), "install", "--ignore-scripts", "--no-audit", "--no-fund", "--silent"],
        cwd=directory,
        env=os.environ | {"PATH": path},
        check=True,
    )

"""Prints pip constraints that hold each requirement in pyproject.toml to the oldest release series that it allows."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
for requirement in dict.fromkeys(project["dependencies"] + project["optional-dependencies"]["dev"]):
    if match := re.match(r"([\w-]+)>=([\d.]+)", requirement):
        print(f"{match[1]}=={match[2]}.*")

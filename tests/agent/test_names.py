"""Facts and traits are defined in trace/. The compiler and mypy check their uses, and this the rest."""

import json
import re
from typing import get_args

import pytest
from support import PYTHON, ROOT, execute


@pytest.fixture(scope="module")
def defined():
    aliases = {}
    exec(execute(PYTHON, ROOT / "tools" / "python-names").stdout, aliases)
    return {alias: set(get_args(aliases[alias])) for alias in ("FactName", "Trait")}


def test_the_schema_has_exactly_the_traits(defined):
    schema = json.loads((ROOT / "analyzer" / "output" / "schema.json").read_text())
    assert set(schema["$defs"]["Trait"]["enum"]) == defined["Trait"]


def test_the_manual_has_exactly_the_stored_facts(defined):
    page = (ROOT / "docs" / "reference" / "trace-format.md").read_text()
    section = page.partition("\n## Facts\n")[2].partition("\n## ")[0]
    cells = re.findall(r"^\|(.*?)\|", section, re.MULTILINE)
    described = {name.removesuffix("_0") for name in re.findall(r"`(.+?)`", " ".join(cells))}
    stored = defined["FactName"] - {"snapshot"}  # which only a snapshot has, as it is read
    assert described == {"vllm_*" if name.startswith("vllm_") else name for name in stored}

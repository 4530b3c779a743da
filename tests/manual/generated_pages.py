"""The reference's generated pages: the flags from `--help`, and the JSON from its schema."""

import json
import re

from json_schema import SCHEMA
from support import tool


def help_texts():
    """Each command's `--help`, by the words that call it."""
    overview = tool("--help").stdout
    subcommands = re.findall(r"^  (\w+) ", overview.split("Subcommands:")[1].split("\n\n")[0], re.MULTILINE)
    return {
        "gpumemtrace": overview,
        **{f"gpumemtrace {name}": tool(name, "--help").stdout for name in subcommands},
    }


def flags_page():
    parts = [
        "# Flags",
        "`make manual` generates this page from `--help`. [Commands](commands.md) explains the flags.",
    ]
    for command, text in help_texts().items():
        parts += [f"## `{command}`", f"```text\n{text.strip()}\n```"]
    return "\n\n".join(parts) + "\n"


def type_text(node):
    if "$ref" in node:
        name = node["$ref"].rpartition("/")[2]
        return f"[{name}](#{name.lower()})"
    if "anyOf" in node:
        return " or ".join(map(type_text, node["anyOf"]))
    if "enum" in node or "const" in node:
        return ", ".join(f"`{json.dumps(value)}`" for value in node.get("enum") or [node["const"]])
    containers = {"array": ("list of", "items"), "object": ("map of", "additionalProperties")}
    texts = []
    for name in node["type"] if isinstance(node["type"], list) else [node["type"]]:
        words, key = containers.get(name, (None, None))
        texts.append(f"{words} {type_text(node[key])}" if node.get(key) else name)
    return " or ".join(texts)


def field_rows(node, prefix=""):
    for name, field in node.get("properties", {}).items():
        optional = "" if name in node.get("required", []) else ", optional"
        yield f"| `{prefix}{name}` | {type_text(field)}{optional} | {field.get('description', '')} |"
        yield from field_rows(field, f"{prefix}{name}.")


def json_page():
    parts = [
        "# JSON",
        "`make manual` generates this page from [`schema.json`](../../analyzer/output/schema.json). "
        "[Commands](commands.md#json) has an overview.",
        SCHEMA["description"],
    ]
    for name, definition in SCHEMA["$defs"].items():
        parts += [f"## {name}", definition.get("description")]
        if "enum" in definition:
            parts.append(f"It is one of {type_text(definition)}.")
        if "allOf" in definition:
            parts.append(f"It has the fields of {' and '.join(map(type_text, definition['allOf']))}.")
        if "properties" in definition:
            parts.append("\n".join(["| Field | Type | Notes |", "|---|---|---|", *field_rows(definition)]))
    return "\n\n".join(filter(None, parts)) + "\n"


PAGES = {"docs/reference/flags.md": flags_page, "docs/reference/json.md": json_page}

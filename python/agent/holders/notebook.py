"""Tells what IPython keeps of its own accord from what the user's variables hold."""

from __future__ import annotations

import sys
from types import MethodType
from typing import Any

from ..inventory.reading import attributes

_LATEST_OUTPUTS = ("_", "__", "___")


def _is_numbered_output(name: object) -> bool:
    return type(name) is str and name[:1] == "_" and name[1:].isdecimal()


class Notebook:
    def __init__(self, namespace: dict[str, Any], shell: object, hidden: Any, display_hook: object) -> None:
        history, latest = namespace["_oh"], attributes(display_hook)
        names, hidden = namespace.copy(), hidden.copy()
        # IPython notes each name that it sets. One that has another value now is the user's.
        own = {
            name: value
            for name, value in hidden.items()
            if name in _LATEST_OUTPUTS or _is_numbered_output(name)
        }
        self.variables = {
            name: value
            for name, value in names.items()
            if value is not history and (name not in own or own[name] is not value)
        }
        # An output has many names, and goes by the first.
        self.outputs = {
            **{f"Out[{number}]": value for number, value in history.copy().items() if type(number) is int},
            **own,
            **{name: latest[name] for name in _LATEST_OUTPUTS if name in latest and name not in own},
        }
        self.last_error = {"sys.last_value": vars(sys).get("last_value")}
        # These lead to all of the above, and nearly anything leads to them.
        self.plumbing = {
            "": shell,
            ".displayhook": display_hook,
            ".user_ns": namespace,
            ".user_ns['Out']": history,
        }


def notebook_in(namespace: dict[str, Any]) -> Notebook | None:
    """None unless this is the namespace of IPython's cells."""
    getter = namespace.get("get_ipython")
    if type(getter) is not MethodType or type(namespace.get("_oh")) is not dict:
        return None
    state = attributes(getter.__self__)
    hidden = state.get("user_ns_hidden")
    if type(hidden) is not dict:
        return None
    return Notebook(namespace, getter.__self__, hidden, state.get("displayhook"))

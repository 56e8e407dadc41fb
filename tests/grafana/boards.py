"""Reads the shipped dashboards as Grafana would: their variables, queries and links."""

import re

from profiler.sinks.grafana import dashboards

BOARDS = {board["uid"]: board for board in dashboards()}
VARIABLE = re.compile(r"\$\{([\w.]+)(?::\w+)?\}|\$([A-Za-z_]\w*)")


def variables(board):
    return {each["name"]: each for each in board["templating"]["list"]}


def choices(variable):
    """The values of a custom variable, whose items are `value` or `text : value`."""
    return [item.split(" : ")[-1] for item in variable["query"].split(",")]


def defaults(board):
    """What each variable holds when the dashboard opens, unless a query decides that."""
    return {name: _default(each) for name, each in variables(board).items()}


def _default(variable):
    if variable["type"] == "custom":
        return choices(variable)[0]
    return variable["query"] if variable["type"] == "textbox" else variable.get("allValue", "")


def interpolate(text, values):
    return VARIABLE.sub(lambda found: values[found[1] or found[2]], text)


def panels(board):
    return [each for each in board["panels"] if each["type"] != "row"]


def panel(uid, title):
    [found] = [each for each in BOARDS[uid]["panels"] if each["title"] == title]
    return found


def walk(value):
    """Every object within a JSON value."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from walk(each)

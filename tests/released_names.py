"""Prints the public names of the halotools on PYTHONPATH, for test_released.py. At a release:

    PYTHONPATH=scripts python tests/released_names.py > tests/data/released-VERSION.txt

A line is a module, a name and, for what can be called, its (parameters); `=` marks a default.
"""

import ast
import importlib
import inspect
import pkgutil

import halotools


def parameters(thing):
    """With * before each keyword-only one, and without *args and **kwargs."""
    found = []
    for each in inspect.signature(thing).parameters.values():
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            mark = "*" * (each.kind == each.KEYWORD_ONLY)
            found.append(f"{mark}{each.name}{'=' * (each.default is not each.empty)}")
    return f"({','.join(found)})"


def defined_names(module):
    """From the source, since a constant does not know whether it was imported."""
    for node in ast.parse(inspect.getsource(module)).body:
        if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
            yield node.name
        elif isinstance(node, (ast.Assign, ast.AnnAssign)):
            names = (part for part in ast.walk(node) if isinstance(part, ast.Name))
            yield from (name.id for name in names if isinstance(name.ctx, ast.Store))


def members(kind):
    return [*vars(kind), *getattr(kind, "__dataclass_fields__", ())]


def public(names):
    return [name for name in dict.fromkeys(names) if not name.startswith("_")]


def entries(module):
    for name in public(defined_names(module)):
        if not hasattr(module, name):  # the variable of a comprehension
            continue
        thing = getattr(module, name)
        own = inspect.isclass(thing) and thing.__module__ == module.__name__
        called = thing.__init__ if own else thing
        yield name + (parameters(thing) if inspect.isfunction(called) else "")
        for member in public(members(thing)) if own else ():
            method = getattr(thing, member, None)
            yield f"{name}.{member}" + (parameters(method) if inspect.isfunction(method) else "")


if __name__ == "__main__":
    for found in pkgutil.walk_packages(halotools.__path__, "halotools."):
        if not found.name.endswith("__main__"):
            for entry in entries(importlib.import_module(found.name)):
                print(found.name.removeprefix("halotools."), entry)

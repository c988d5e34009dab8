"""Lists the public Python names of the installed packages, with their arguments.

`python -m tests.unit.compat.surface > tests/unit/compat/released.txt`, run on a release, writes
what `test_released_names` holds every later one to.
"""

import ast
import inspect
from importlib import import_module
from pathlib import Path

_MARKS = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}


def arguments(function):
    """As in `a b? /c`: `?` has a default, and `/` is given by keyword only."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return []
    return [
        ("/" if p.kind is p.KEYWORD_ONLY else _MARKS.get(p.kind, ""))
        + p.name
        + ("" if p.default is p.empty else "?")
        for p in parameters
    ]


def _defined(body):
    for node in body:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                yield node.name, node
            case ast.AnnAssign(target=ast.Name(id=name)):
                yield name, node
            case ast.Assign():
                for target in node.targets:
                    yield from ((n.id, node) for n in ast.walk(target) if isinstance(n, ast.Name))


def instance_fields(tree):
    return {
        node.attr
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute)
        and isinstance(node.ctx, ast.Store)
        and getattr(node.value, "id", "") == "self"
    }


def _lines(owner, tree, prefix):
    members = dict(_defined(tree.body))
    if isinstance(tree, ast.ClassDef):
        members = dict.fromkeys(sorted(instance_fields(tree))) | members
    for name, node in members.items():
        if name.startswith("_"):
            continue
        value = getattr(owner, name, None)
        is_code = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
        called = is_code and callable(value)
        yield f"  {prefix}{name}" + (f"({' '.join(arguments(value))})" if called else "")
        if isinstance(node, ast.ClassDef):
            yield from _lines(value, node, f"{prefix}{name}.")


def main():
    for package in ("saar_router", "saar_operator"):
        root = Path(import_module(package).__file__).parent
        for file in sorted(root.rglob("*.py")):
            parts = file.relative_to(root.parent).with_suffix("").parts
            parts = parts[:-1] if file.stem == "__init__" else parts
            if not any(part.startswith("_") for part in parts):
                print(name := ".".join(parts))
                for line in _lines(import_module(name), ast.parse(file.read_bytes()), ""):
                    print(line)


if __name__ == "__main__":
    main()

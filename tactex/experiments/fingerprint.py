"""Which code a result came from: a digest of some modules and of all that they import."""

import ast
import hashlib
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

from tactex.errors import InputError
from tactex.experiments.environment import get_versions


class _Essence(ast.NodeTransformer):
    """Drops what cannot change a number: docstrings, display hooks and imports for typing."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST | None:
        return None if node.name.startswith("_repr_") else self.generic_visit(node)

    def visit_If(self, node: ast.If) -> ast.AST | list[ast.stmt]:
        typing = ast.unparse(node.test).endswith("TYPE_CHECKING")
        return node.orelse if typing else self.generic_visit(node)


def parse(path: Path) -> ast.AST:
    return _Essence().visit(ast.parse(path.read_bytes(), path))


def fingerprint(modules: Iterable[str], read: Callable[[Path], ast.AST] = parse) -> str:
    """Changes with the code or the numerical libraries, and not with comments or formatting."""
    trees = {name: ast.dump(read(path)) for name, path in sources(modules, read).items()}
    return hashlib.sha256(repr((sorted(trees.items()), get_versions())).encode()).hexdigest()[:12]


def sources(modules: Iterable[str], read: Callable[[Path], ast.AST] = parse) -> dict[str, Path]:
    """The files of `modules` and of whatever they import, libraries apart. Nothing is run."""
    waiting, found = list(modules), {}
    for name in waiting:
        if _file_of(name) is None:
            raise InputError(f"there is no module {name!r} with Python source on the path")
    ours = {"tactex", *(name.partition(".")[0] for name in waiting)}
    while waiting:
        name = waiting.pop()
        top, path = name.partition(".")[0], _file_of(name)
        if name in found or path is None or (top not in ours and _is_installed(path)):
            continue
        found[name] = path
        package = name if path.name == "__init__.py" else name.rpartition(".")[0]
        waiting += _imports(read(path), package)
    return found


def commit(files: Iterable[Path]) -> str:
    """The checkout's commit, marked if any of `files` differs from it."""
    root = Path(__file__).resolve().parents[2]

    def git(*arguments: Any) -> str:
        command = ["git", "--no-optional-locks", "-C", str(root), *arguments]
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()

    if (root / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            inside = [path for path in files if path.resolve().is_relative_to(root)]
            edited = inside and git("status", "--porcelain", "--", *inside)
            return git("rev-parse", "--short=10", "HEAD") + (" with edits" if edited else "")
    return "unknown"


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            home = resolve_name("." * node.level + (node.module or ""), package)
            yield home
            yield from (f"{home}.{alias.name}" for alias in node.names)


def _file_of(module: str) -> Path | None:
    top, *rest = module.split(".")
    spec = find_spec(top) if top.isidentifier() and top not in sys.stdlib_module_names else None
    if spec is None:
        return None
    places = [Path(folder, *rest) for folder in spec.submodule_search_locations or ()]
    files = [path for at in places for path in (at / "__init__.py", at.with_suffix(".py"))]
    files += [] if rest or not spec.origin else [Path(spec.origin)]
    return next((path for path in files if path.suffix == ".py" and path.is_file()), None)


def _is_installed(path: Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts)

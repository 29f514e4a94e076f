"""Fails if files of one module import each other in a circle.

An import counts against the file that defines the name, however it was re-exported. A file may use what its
parent module defines, as Rust's own privacy rules expect.
"""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
Module = tuple[str, ...]


def module_of(file: Path, source: Path) -> Module:
    parts = file.relative_to(source).with_suffix("").parts
    return parts[:-1] if parts[-1] in ("mod", "lib") else parts


def expand(tree: str) -> Iterator[str]:
    """Turns `a::{b, c::{d, e}}` into `a::b`, `a::c::d` and `a::c::e`."""
    innermost = re.search(r"([\w:]*)\{([^{}]*)\}", tree)
    if innermost is None:
        yield from (path.strip() for path in tree.split(",") if path.strip())
        return
    names = [innermost[1] + name.strip() for name in innermost[2].split(",") if name.strip()]
    yield from expand(tree[: innermost.start()] + ",".join(names) + tree[innermost.end() :])


def absolute(path: str, module: Module, modules: set[Module]) -> Module | None:
    """The path from the crate's root, or None for a path into another crate."""
    parts = tuple(part for part in path.split(" as ")[0].split("::") if part != "self")
    if parts[0] == "crate":
        return parts[1:]
    if parts[0] != "super" and (*module, parts[0]) not in modules:
        return None
    while parts and parts[0] == "super":
        module, parts = module[:-1], parts[1:]
    return module + parts


def imports_of(file: Path, module: Module, modules: set[Module]) -> list[Module]:
    code = re.sub(r"//.*", "", file.read_text())
    use = r"\buse ([\w:{},\s*]+);"
    paths = [path for tree in re.findall(use, code) for path in expand(tree)]
    paths += re.findall(r"(?<![\w$:])(?:crate|super)(?:::\w+)+", re.sub(use + r"|pub\(in [\w:]+\)", "", code))
    found = [absolute(path, module, modules) for path in paths]
    return [path for path in found if path is not None]


def home_of(path: Module, imports: dict[Module, list[Module]]) -> Module:
    """The module that defines what `path` names."""
    module = path
    while module not in imports:
        module = module[:-1]
    if module != path:
        for imported in imports[module]:
            if imported[-1:] == (path[len(module)],) and imported != path:
                return home_of(imported, imports)
    return module


def circles_in(source: Path) -> Iterator[list[Module]]:
    files = {module_of(file, source): file for file in sorted(source.rglob("*.rs"))}
    imports = {module: imports_of(file, module, set(files)) for module, file in files.items()}
    uses = {}
    for module, paths in imports.items():
        homes = {home_of(path, imports) for path in paths}
        uses[module] = sorted(home for home in homes if module[: len(home)] != home)
    while True:
        try:
            TopologicalSorter(uses).prepare()
            return
        except CycleError as error:
            circle = error.args[1][::-1]
            yield circle
            uses[circle[0]].remove(circle[1])


def main() -> None:
    faults = [
        f"{crate}: " + " -> ".join("/".join(module) for module in circle)
        for crate in ("runtime", "macros")
        for circle in circles_in(ROOT / crate / "src")
    ]
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()

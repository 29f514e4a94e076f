"""Fails if a line of a released API listing no longer holds in the current one.

Usage: released_api.py RELEASED CURRENT
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path


def read(path: str) -> dict[str, list[str]]:
    """Each item's lines, by the item's name."""
    items: dict[str, list[str]] = {}
    lines: list[str] = []
    for line in Path(path).read_text().splitlines():
        if line.startswith(" "):
            lines.append(line.strip())
        else:
            lines = items.setdefault(line, [])
    return items


def split(declaration: str) -> tuple[str, list[str]]:
    """What stands before the braces, and the members between them."""
    head, _, body = declaration.partition("{")
    members = [""]
    depth = 0
    for character in body.strip().removesuffix("}"):
        depth += (character in "{(<[") - (character in "})>]")
        if character == "," and depth == 0:
            members.append("")
        else:
            members[-1] += character
    return head.strip(), [member.strip() for member in members if member.strip()]


def holds(released: str, current: str) -> bool:
    """Whether the two are the same, but for members added to what is `#[non_exhaustive]`."""
    if released == current:
        return True
    head, members = split(released)
    current_head, current_members = split(current)
    if head != current_head or "{" not in released:
        return False
    if not re.match(r"#\[non_exhaustive\]", head) and len(members) != len(current_members):
        return False
    return all(any(holds(member, other) for other in current_members) for member in members)


def broken(released: dict[str, list[str]], current: dict[str, list[str]]) -> Iterator[str]:
    for item, lines in released.items():
        if item not in current:
            yield f"{item} is gone"
            continue
        for line in lines:
            if not any(holds(line, other) for other in current[item]):
                yield f"{item}: {line}"


def main() -> None:
    sys.exit("\n".join(broken(read(sys.argv[1]), read(sys.argv[2]))) or None)


if __name__ == "__main__":
    main()

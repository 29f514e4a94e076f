"""Fails if the docs have a relative link or an anchor that leads nowhere, or name a test that does not exist.

A test is named in backticks as `module::function`, where the module is its file or any folder around that. Tests are
named as sentences, so a function of four words or more is taken for a test, and a shorter one for part of an API.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

ROOT = Path(__file__).resolve().parent.parent
SUITES = [ROOT / "tests" / "suite", ROOT / "temporal" / "tests" / "suite"]

FENCE = re.compile(r"\s*(`{3,}|~{3,})")
HEADING = re.compile(r"#{1,6} +(.*)")
CODE_SPAN = re.compile(r"`[^`]*`")
INLINE_LINK = re.compile(r"\]\(([^)\s]+)[^)]*\)")
LINK_DEFINITION = re.compile(r"^\[[^\]]+\]: +(\S+)")
URL = re.compile(r"[a-z]+:")
TEST_NAME = re.compile(r"`((?:[a-z0-9_]+::)+)([a-z0-9]+(?:_[a-z0-9]+){3,})`")
TEST_FUNCTION = re.compile(r"#\[(?:tokio::)?test\b.*?\bfn (\w+)", re.DOTALL)
# This macro of the suite makes tests of the functions that it lists.
ON_EVERY_STORE = re.compile(r"\bon_every_store! *\{([^}]*)\}")

TestFiles = dict[str, list[Path]]


def prose_of(page: Path) -> Iterator[tuple[int, str]]:
    """The lines outside code blocks, with their numbers."""
    open_fence = None
    for number, line in enumerate(page.read_text(encoding="utf-8").splitlines(), 1):
        fence = FENCE.match(line)
        if open_fence is not None:
            if line.strip().startswith(open_fence):
                open_fence = None
        elif fence is not None:
            open_fence = fence[1]
        else:
            yield number, line


def anchors_of(page: Path) -> set[str]:
    """The anchors that GitHub gives the page's headings."""
    anchors: set[str] = set()
    for _, line in prose_of(page):
        heading = HEADING.match(line)
        if heading is None:
            continue
        title = INLINE_LINK.sub("", heading[1]).strip().lower()
        plain_anchor = re.sub(r"[^\w -]", "", title).replace(" ", "-")
        anchor = plain_anchor
        repeats = 0
        while anchor in anchors:
            repeats += 1
            anchor = f"{plain_anchor}-{repeats}"
        anchors.add(anchor)
    return anchors


def broken_links(page: Path, line: str) -> Iterator[str]:
    text = CODE_SPAN.sub("", line)
    for link in INLINE_LINK.findall(text) + LINK_DEFINITION.findall(text):
        if URL.match(link):
            continue
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        if not target.exists():
            yield f"{link}: there is no such file"
        elif anchor and target.suffix == ".md" and anchor not in anchors_of(target):
            yield f"{link}: there is no such heading"


def find_tests() -> TestFiles:
    """For each name of a test, the files that have one."""
    tests: TestFiles = {}
    for suite in SUITES:
        for file in sorted(suite.rglob("*.rs")):
            code = re.sub(r"(?m)^\s*//.*", "", file.read_text(encoding="utf-8"))
            names = TEST_FUNCTION.findall(code)
            for listed in ON_EVERY_STORE.findall(code):
                names += re.findall(r"\w+", listed)
            for name in names:
                tests.setdefault(name, []).append(file.relative_to(ROOT))
    return tests


def is_in_modules(file: Path, modules: list[str]) -> bool:
    return set(modules) <= set(file.with_suffix("").parts)


def missing_tests(line: str, tests: TestFiles) -> Iterator[str]:
    for prefix, function in TEST_NAME.findall(line):
        modules = prefix.removesuffix("::").split("::")
        files = tests.get(function, [])
        if not files:
            yield f"{prefix}{function}: there is no such test"
        elif not any(is_in_modules(file, modules) for file in files):
            yield f"{prefix}{function}: that test is in {files[0]}"


def main() -> None:
    tests = find_tests()
    pages = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
    faults = []
    for page in pages:
        for number, line in prose_of(page):
            for fault in [*broken_links(page, line), *missing_tests(line, tests)]:
                faults.append(f"{page.relative_to(ROOT)}:{number}: {fault}")
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()

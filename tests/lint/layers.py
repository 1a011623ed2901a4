#!/usr/bin/env python3
"""Checks the layering of src/ and include/andreas/, and that each tag has one definition."""

import posixpath
import re
import sys
from collections import defaultdict, deque
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ALL_ABOVE = "*"
# A folder may use base, the folders named, and whatever those may use. It names only rows above it.
LAYERS = {
    "base": "",
    "model": "",
    "planner": "model",
    "sim": "planner",
    "kube": "",
    "telemetry": "model",
    "prices": "model",
    "config": "prices planner telemetry",
    "predict": "config",
    "objects": "predict",
    "jobs": "objects",
    "history": "objects sim",
    "cache": "jobs kube",
    "http": "",
    "extender": "cache http",
    "webhook": "cache http",
    "controller": "cache",
    "health": "cache",
    "ui": "sim cache http",
    "service": ALL_ABOVE,
    "cli": ALL_ABOVE,
}
_IO_OR_THREADS = r"curl/.*|microhttpd\.h|pthread\.h|threads\.h"
# Headers that a folder must not reach through any chain of includes, whatever LAYERS allows.
BANNED = {
    "model": _IO_OR_THREADS,
    "planner": _IO_OR_THREADS,
    "controller": r"(src|include/andreas)/sim/.*",
}

ROOTS = ("include/andreas/", "src/")
_COMMENT_OR_LITERAL = re.compile(
    r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.S
)
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*([<"])([^>"\n]+)[>"]', re.M)
_DEFINITION = re.compile(r"\b(?:struct|union|enum)\s+(?:__attribute__\s*\(\(.*?\)\)\s*)?(\w+)\s*\{")


@dataclass(frozen=True)
class Include:
    line: int
    target: str  # the path from the top of the project, or a system header's name


def allowed_folders(layers):
    allowed = {}
    for folder, text in layers.items():
        named = list(allowed) if text == ALL_ABOVE else text.split()
        if below := [name for name in named if name not in allowed]:
            raise ValueError(f"{folder} names {below[0]}, which is not above it in the table")
        allowed[folder] = {"base", folder}.union(*(allowed[name] for name in named))
    return allowed


def folder_of(path):
    """None for a header that is not the project's."""
    root = next((root for root in ROOTS if path.startswith(root)), None)
    return root and path.removeprefix(root).partition("/")[0]


def blank(text, literals):
    """Without comments and, if asked, strings. Every line keeps its number."""

    def replace(match):
        kept = not literals and not match[0].startswith("/")
        return match[0] if kept else " " + "\n" * match[0].count("\n")

    return _COMMENT_OR_LITERAL.sub(replace, text)


def line_of(match):
    return match.string.count("\n", 0, match.start()) + 1


def includes_of(path, text):
    for match in _INCLUDE.finditer(blank(text, literals=False)):
        quote, name = match.groups()
        if name.startswith("andreas/"):
            name = f"include/{name}"
        elif quote == '"':
            name = posixpath.join(posixpath.dirname(path), name)
        yield Include(line_of(match), posixpath.normpath(name))


def check_directions(includes, allowed):
    for path, found in includes.items():
        folder = folder_of(path)
        if folder not in allowed:
            yield f"{path}:1: the folder {folder} has no row in LAYERS"
            continue
        for include in found:
            where, used = f"{path}:{include.line}", folder_of(include.target)
            if used and used not in allowed[folder]:
                yield f"{where}: {folder} may not use {used} ({include.target})"
            elif include.target.startswith("src/") and not path.startswith(f"src/{used}/"):
                yield f"{where}: {include.target} is private to src/{used}"


def chain_to(pattern, start, includes):
    """The shortest chain of includes from `start` to a header that matches, or None."""
    chains, seen = deque([[start]]), {start}
    while chains:
        chain = chains.popleft()
        if re.fullmatch(pattern, chain[-1]):
            return chain
        for include in includes.get(chain[-1], []):
            if include.target not in seen:
                seen.add(include.target)
                chains.append([*chain, include.target])
    return None


def check_bans(includes):
    for path, found in includes.items():
        folder = folder_of(path)
        for include in found if folder in BANNED else []:
            # A chain through the folder's own headers is reported where it leaves them.
            leaves = folder_of(include.target) != folder
            if leaves and (chain := chain_to(BANNED[folder], include.target, includes)):
                yield f"{path}:{include.line}: {folder} must not include {' -> '.join(chain)}"


def check_circles(includes):
    """A source file and its private header are one module."""
    uses = defaultdict(set)
    for path, found in includes.items():
        module = posixpath.splitext(path)[0]
        private = {posixpath.splitext(each.target)[0] for each in found if each.target in includes}
        uses[module] |= {other for other in private if other.startswith("src/")} - {module}
    try:
        TopologicalSorter({module: sorted(used) for module, used in uses.items()}).prepare()
    except CycleError as error:
        circle = error.args[1][::-1]
        yield f"{circle[0]}.c:1: modules use each other in a circle: {' -> '.join(circle)}"


def check_tags(files):
    places = defaultdict(dict)
    for path, text in files.items():
        for match in _DEFINITION.finditer(blank(text, literals=True)):
            places[match[1]].setdefault(path, f"{path}:{line_of(match)}")
    for tag, found in sorted(places.items()):
        first, *others = found.values()
        for other in others:
            yield f"{other}: the tag {tag} is also defined at {first}"


def check(files, layers=LAYERS):
    """`files` maps paths from the top of the project to their text. Returns the complaints."""
    includes = {path: list(includes_of(path, text)) for path, text in files.items()}
    return [
        *check_directions(includes, allowed_folders(layers)),
        *check_bans(includes),
        *check_circles(includes),
        *check_tags(files),
    ]


def main():
    top = Path(__file__).resolve().parents[2]
    paths = [path for root in ROOTS for path in sorted((top / root).rglob("*.[ch]"))]
    complaints = check({path.relative_to(top).as_posix(): path.read_text() for path in paths})
    for complaint in complaints:
        print(complaint, file=sys.stderr)
    return 1 if complaints else 0


if __name__ == "__main__":
    sys.exit(main())

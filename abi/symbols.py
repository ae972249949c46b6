"""Exports, signatures and struct layouts, as libabigail reads them from debug information."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree as ET

# Public types only, and nothing that depends on the machine or the folder of the build.
ABIDW = [
    "abidw",
    "--exported-interfaces-only",
    "--drop-undefined-syms",
    "--no-architecture",
    "--no-comp-dir-path",
    "--no-corpus-path",
    "--no-elf-needed",
    "--no-parameter-names",
    "--no-show-locs",
    "--short-locs",
    "--type-id-style",
    "hash",
]


def nodes_of_exports(corpus: ET.Element) -> dict[str, str]:
    return {symbol.attrib["name"]: symbol.get("version", "") for symbol in corpus.iter("elf-symbol")}


def read(library: Path) -> ET.Element:
    corpus = ET.fromstring(subprocess.check_output([*ABIDW, library]))
    for section in list(corpus):  # newer versions list the imports too
        if section.tag.startswith("undefined-"):
            corpus.remove(section)
    # Without a description, abidiff would pass any change to a function.
    described = {function.get("elf-symbol-id", "").split("@")[0] for function in corpus.iter("function-decl")}
    functions = {symbol.attrib["name"] for symbol in corpus.iterfind("elf-function-symbols/elf-symbol")}
    if missing := sorted(functions - described):
        sys.exit(f"{library} has no debug information for {missing[0]}; build it with -DCKPLAN_TESTS=ON")
    return corpus


def save(corpus: ET.Element, path: Path) -> None:
    # libabigail recognises its files by a first line with single quotes.
    path.write_text(ET.tostring(corpus, encoding="unicode").replace('"', "'") + "\n")


def sized_structs(corpus: ET.Element) -> Iterator[ET.Element]:
    for struct in corpus.iter("class-decl"):
        if struct.find("data-member[@layout-offset-in-bits='0']/var-decl[@name='struct_size']") is not None:
            yield struct


def drop_appended_fields(old: ET.Element, new: ET.Element) -> None:
    """Cuts each sized struct back to its old size, and leaves what lies within that to abidiff.

    A field in the old padding stays, and counts as a break: struct_size couldn't tell that it is missing.
    """
    old_sizes = {struct.get("name"): int(struct.attrib["size-in-bits"]) for struct in sized_structs(old)}
    for struct in list(sized_structs(new)):
        old_size = old_sizes.get(struct.get("name"))
        for member in struct.findall("data-member"):
            if old_size is not None and int(member.attrib["layout-offset-in-bits"]) >= old_size:
                struct.remove(member)
                struct.set("size-in-bits", str(old_size))


def misplaced_exports(old: ET.Element, new: ET.Element) -> Iterator[str]:
    old_nodes = nodes_of_exports(old)
    for name, node in nodes_of_exports(new).items():
        if not name.startswith("ck_") or not node:
            yield f"{name} is exported, but every export must be ck_* under a version node"
        elif name not in old_nodes and node in old_nodes.values():
            yield f"{name} is new, but sits in the released version node {node}"


def breaks(baseline: Path, new: ET.Element, scratch: Path) -> Iterator[str]:
    old = ET.parse(baseline).getroot()
    yield from misplaced_exports(old, new)
    drop_appended_fields(old, new)
    save(new, scratch / "symbols.xml")
    options = ["--no-added-syms", "--no-default-suppression"]
    diff = subprocess.run(
        ["abidiff", *options, baseline, scratch / "symbols.xml"], capture_output=True, text=True, check=False
    )
    # Many real breaks set only the status's "changed" bit, so any bit counts.
    if diff.returncode != 0:
        yield f"abidiff reports:\n{diff.stdout}{diff.stderr}"

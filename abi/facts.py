"""The promises that no signature shows: the header's constants, and the ops' attributes and slots."""

import ctypes
import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Fact = dict[str, Any]
Facts = dict[str, Fact]  # by a title such as "fmha_fwd attribute batch"


def of_header(header: Path, scratch: Path) -> Facts:
    """Has the compiler print every enumerator and every macro that stands for a number."""
    macros = subprocess.check_output(["cc", "-E", "-dM", header], text=True)
    declarations = subprocess.check_output(["cc", "-E", "-P", header], text=True)
    names = re.findall(r"^#define (CK_\w+) (?:[-(\d]|CK_)", macros, re.MULTILINE)
    names += re.findall(r"\bCK_\w+", declarations)
    prints = "".join(f'printf("{name} %lld\\n", (long long)({name}));' for name in sorted(set(names)))
    program = f"#include <stdio.h>\nint main(void) {{ {prints} }}"
    probe = scratch / "constants"
    subprocess.run(["cc", "-include", header, "-xc", "-", "-o", probe], input=program, text=True, check=True)
    lines = subprocess.check_output([probe], text=True).splitlines()
    return {f"constant {name}": {"value": int(value)} for name, value in map(str.split, lines)}


def of_ops(library: Path) -> Facts:
    text = ctypes.c_char_p()
    ctypes.CDLL(str(library)).ck_ops_json(ctypes.byref(text))
    found: Facts = {}
    for op in json.loads(text.value or b"[]"):
        required = [attribute["name"] for attribute in op["attributes"] if attribute["required"]]
        found[f"op {op['name']}"] = {"required": required}
        for part in ("attribute", "tensor", "scalar"):
            for entry in op[f"{part}s"]:
                promises = {key: entry[key] for key in entry if key not in ("name", "help", "required")}
                found[f"{op['name']} {part} {entry['name']}"] = promises
    return found


def save(found: Facts, path: Path) -> None:
    """One fact a line, so that a diff of the baseline reads well."""
    lines = (f"{json.dumps(title)}: {json.dumps(fact)}" for title, fact in found.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def changes(old: Fact, new: Fact) -> Iterator[str]:
    """Ranges and words may grow, and required attributes may shrink. All else must stay."""
    if "words" in new and "words" not in old:
        yield "took any word, and now takes only some"
    for key, was in old.items():
        now = new.get(key)
        if key == "required":
            yield from (f"now requires {name}" for name in new[key] if name not in was)
        elif key == "words":
            yield from (f"lost the word {word}" for word in was if now and word not in now)
        elif key in ("min", "max"):
            if now is not None and (now > was if key == "min" else now < was):
                yield f"narrowed its {key} from {was} to {now}"
        elif now != was:
            yield f"changed its {key} from {was} to {now}"


def breaks(baseline: Path, new: Facts) -> Iterator[str]:
    for title, old in json.loads(baseline.read_text()).items():
        if title in new:
            yield from (f"{title} {change}" for change in changes(old, new[title]))
        else:
            yield f"{title} is gone"

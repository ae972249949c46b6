"""Changes a small library in each way that the ABI checker must refuse, and in each that it must allow."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import toy

ABI = Path(__file__).resolve().parents[2] / "abi"

NEW_FUNCTION = {"{ return 0; }": '{ return 0; }\nextern "C" int ck_new(void) { return 1; }'}
NEW_NODE = {"*; };": "*; }; CKPLAN_1.1 { global: ck_new; } CKPLAN_1.0;"}
APPENDED_FIELD = {"char tag;": "char tag; double later;"}


def new_attribute(required):
    return {'"attributes": [': f'"attributes": [{{"name": "new", "kind": "list", "required": {required}}},'}


# What the checker must say, and the edits that earn it.
BREAKS = [
    ("1 Removed function", {"ck_unused;": ""}),
    ("ck_unused@@CKPLAN_1.0", {"ck_unused;": "", "*; };": "*; }; CKPLAN_1.1 { global: ck_unused; };"}),
    ("type name changed from 'int' to 'long int'", {"int factor": "long factor"}),
    ("parameter 3 of type 'int' was added", {"int factor": "int factor, int more"}),
    ("return type changed", {"int ck_scale": "double ck_scale"}),
    ("'int width' offset changed", {"int width; int height;": "int height; int width;"}),
    ("type of 'double weight' changed", {"double weight": "long weight"}),
    ("1 data member deletion", {"char tag;": ""}),
    ("'long int first'", {"int width;": "long first; int width;"}),
    ("'int in_padding'", {"char tag;": "char tag; int in_padding;"}),
    ("type of 'int width' changed", {**APPENDED_FIELD, "int width": "float width"}),
    ("'int z'", {"int y;": "int y; int z;"}),  # ck_point carries no size
    ("constant CK_ERROR changed its value from 1 to 2", {"CK_ERROR = 1": "CK_ERROR = 2"}),
    ("constant CK_SLOT_Y changed its value from 1 to 5", {"CK_SLOT_Y = 1": "CK_SLOT_Y = 5"}),
    ("constant CK_SLOT_Y is gone", {", CK_SLOT_Y = 1": ""}),
    ("constant CK_MAX_RANK changed its value from 8 to 9", {"RANK 8": "RANK (8 + 1)"}),
    ("ck_new is new, but sits in the released", {**NEW_FUNCTION, "global:": "global: ck_new;"}),
    ("ck_new is exported, but", {**NEW_FUNCTION, "local: *;": ""}),
    ("stray is exported, but", {**NEW_FUNCTION, **NEW_NODE, "ck_new": "stray"}),
    ("op blur is gone", {'"blur"': '"smear"'}),
    ("op blur now requires new", new_attribute("true")),
    ("op blur now requires sigma", {'false, "default": 1.5': "true"}),
    ("blur attribute sigma is gone", {'"sigma"': '"spread"'}),
    (
        "sigma changed its kind from real to integer",
        {'"sigma", "kind": "real"': '"sigma", "kind": "integer"'},
    ),
    ("sigma changed its default from 1.5 to 2", {"1.5": "2"}),
    ("depth changed its derived from size to 1", {'"derived": "size"': '"derived": "1"'}),
    ("size narrowed its min from 0 to 1", {'"min": 0': '"min": 1'}),
    ("size narrowed its max from 100 to 99", {"100": "99"}),
    ("edge lost the word wrap", {', "wrap"': ""}),
    ("kernel took any word", {'"the best"': '"the best", "words": ["fast"]'}),
    ("blur tensor Y changed its slot from 1 to 2", {'"slot": 1': '"slot": 2'}),
    ("blur scalar GAIN changed its kind", {'"GAIN", "kind": "real"': '"GAIN", "kind": "integer"'}),
    ("the frozen client fails", {"width * box": "width + box"}),
    ("the frozen client fails", {**APPENDED_FIELD, "< 32": "< sizeof *box"}),
]

HARMLESS = {
    "nothing": {},
    "a function in a new node": {**NEW_FUNCTION, **NEW_NODE},
    "enum values": {"CK_ERROR = 1": "CK_ERROR = 1, CK_LATE = 2", "_Y = 1": "_Y = 1, CK_SLOT_Z = 2"},
    "a field appended to a sized struct": APPENDED_FIELD,
    "a renamed parameter": {"factor": "times"},
    "an optional attribute": new_attribute("false"),
    "a default for a required attribute": {'"required": true': '"required": false, "default": 3'},
    "a wider range and another word": {'"min": 0': '"min": -1', "100": "200", '"wrap"': '"wrap", "clamp"'},
    "a slot": {'"name": "Y"}': '"name": "Y"}, {"slot": 2, "name": "Z"}'},
    "other help": {"how wide": "the width"},
}


class CheckerTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "frozen").mkdir()
        (self.folder / "frozen/ckplan.h").write_text(toy.HEADER)
        (self.folder / "frozen/client.c").write_text(toy.CLIENT)
        self.expect_pass({}, "--refresh")

    def check(self, *options):
        places = [
            self.folder / "libckplan.so",
            "--header",
            self.folder / "ckplan.h",
            "--records",
            self.folder,
        ]
        command = [sys.executable, ABI / "check.py", *places, *options]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    def expect_pass(self, edits, *options):
        toy.build(self.folder, edits)
        result = self.check(*options)
        assert result.returncode == 0, result.stderr

    def expect_failure(self, message, edits, **build_options):
        toy.build(self.folder, edits, **build_options)
        result = self.check()
        assert result.returncode == 1
        assert message in result.stderr, result.stderr

    def test_breaks_fail(self):
        for message, edits in BREAKS:
            with self.subTest(message):
                self.expect_failure(message, edits)

    def test_additions_pass(self):
        for name, edits in HARMLESS.items():
            with self.subTest(name):
                self.expect_pass(edits)

    def test_a_library_without_debug_information_fails(self):
        self.expect_failure("no debug information", {}, debug="-g0")

    def test_a_refresh_makes_an_addition_a_promise(self):
        self.expect_pass({**NEW_FUNCTION, **NEW_NODE}, "--refresh")
        self.expect_failure("ck_new", {})

    def test_the_stored_baseline_holds_no_path_and_no_private_type(self):
        text = (ABI / "baseline/symbols.xml").read_text()
        assert "ck_plan_create" in text
        assert "path='/" not in text
        assert "namespace-decl" not in text


if __name__ == "__main__":
    unittest.main()

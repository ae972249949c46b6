"""A library with one of everything that the ABI checker watches, small enough to build for each test."""

import json
import subprocess

HEADER = """
#include <stddef.h>
#ifdef __cplusplus
extern "C" {
#endif
#define CK_MAX_RANK 8
typedef enum ck_status { CK_OK = 0, CK_ERROR = 1 } ck_status;
typedef enum ck_slot { CK_SLOT_X = 0, CK_SLOT_Y = 1 } ck_slot;
typedef struct ck_point { int x; int y; } ck_point;
typedef struct ck_box { size_t struct_size; int width; int height; double weight; char tag; } ck_box;
ck_status ck_ops_json(const char** json);
int ck_area(const ck_box* box);
int ck_scale(const ck_point* point, int factor);
int ck_unused(void);
#ifdef __cplusplus
}
#endif
"""

SOURCE = """
#include "ckplan.h"
ck_status ck_ops_json(const char** json) { *json = OPS; return CK_OK; }
int ck_area(const ck_box* box) { return box->struct_size < 32 ? -1 : box->width * box->height; }
int ck_scale(const ck_point* point, int factor) { return point->x * factor; }
int ck_unused(void) { return 0; }
"""

VERSIONS = "CKPLAN_1.0 { global: ck_ops_json; ck_area; ck_scale; ck_unused; local: *; };"

OPS = """[{
  "name": "blur", "help": "blurs",
  "attributes": [
    {"name": "size", "kind": "integer", "required": true, "min": 0, "max": 100, "help": "how wide"},
    {"name": "depth", "kind": "integer", "required": false, "derived": "size"},
    {"name": "sigma", "kind": "real", "required": false, "default": 1.5},
    {"name": "edge", "kind": "word", "required": false, "default": "zero", "words": ["zero", "wrap"]},
    {"name": "kernel", "kind": "word", "required": false, "derived": "the best"}],
  "tensors": [{"slot": 0, "name": "X"}, {"slot": 1, "name": "Y"}],
  "scalars": [{"slot": 0, "name": "GAIN", "kind": "real"}]
}]"""

CLIENT = """
#include "ckplan.h"
int main(void) {
  ck_box box = {sizeof box, 2, 3, 0, 0};
  return ck_area(&box) != 6;
}
"""


def build(folder, edits, debug="-g"):
    """Builds libckplan.so in the folder, with each key of `edits` replaced by its value in every text."""
    texts = [HEADER, SOURCE, VERSIONS, OPS]
    for old, new in edits.items():
        assert any(old in text for text in texts), f"nothing holds {old}"
        texts = [text.replace(old, new) for text in texts]
    *files, ops = texts
    for name, text in zip(["ckplan.h", "toy.cpp", "toy.map"], files, strict=True):
        (folder / name).write_text(text)
    flags = [debug, "-shared", "-fPIC", f"-DOPS={json.dumps(ops)}", "-Wl,--version-script=toy.map"]
    subprocess.run(["c++", *flags, "toy.cpp", "-o", "libckplan.so"], cwd=folder, check=True)

"""Installs the build, moves the result, and uses it from there."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

BUILD = Path(os.environ["CKPLAN_BUILD"])


class InstallTest(unittest.TestCase):
    def test_a_moved_installation_is_whole(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        subprocess.run(["cmake", "--install", BUILD, "--prefix", folder / "first"], check=True)
        prefix = (folder / "first").rename(folder / "moved")

        built = {library.name for library in BUILD.glob("lib/libckplan*")}
        assert {library.name for library in prefix.rglob("libckplan*")} == built
        assert {header.name for header in prefix.glob("include/ckplan/*")} == {"ckplan.h", "ckplan.hpp"}
        assert f"libckplan.so.1 => {prefix}/" in subprocess.check_output(
            ["ldd", prefix / "bin/ckplan"], text=True
        )
        assert "fmha_fwd" in subprocess.check_output([prefix / "bin/ckplan", "ops"], text=True)
        # A module uses its user's runtime, and not the one that it was linked with.
        for module in prefix.rglob("libckplan_*.so"):
            assert "PATH" not in subprocess.check_output(["readelf", "--dynamic", module], text=True)


if __name__ == "__main__":
    unittest.main()

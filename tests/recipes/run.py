#!/usr/bin/env python3
"""Runs the tests in this directory and prints one line per test. Arguments are those of `unittest discover`."""

import os
import sys
import tempfile
import unittest
from pathlib import Path


class LineResult(unittest.TextTestResult):
    """Prints the lines that tools/test counts."""

    def startTest(self, test: unittest.TestCase) -> None:
        self.previous_counts = (len(self.failures) + len(self.errors), len(self.skipped))
        super().startTest(test)

    def stopTest(self, test: unittest.TestCase) -> None:
        has_failed = len(self.failures) + len(self.errors) > self.previous_counts[0]
        is_skipped = len(self.skipped) > self.previous_counts[1]
        print("not ok" if has_failed else "skip" if is_skipped else "ok", "-", test.id(), flush=True)
        super().stopTest(test)


class LineRunner(unittest.TextTestRunner):
    resultclass = LineResult  # type: ignore[assignment]


sys.dont_write_bytecode = True
# Makes the random face model the default one.
with tempfile.TemporaryDirectory() as data_directory:
    os.environ["XDG_DATA_HOME"] = data_directory
    Path(data_directory, "cudafilters").mkdir()
    Path(data_directory, "cudafilters", "yunet_n_dynamic.onnx").symlink_to(os.environ["RANDOM_FACE_MODEL"])
    unittest.main(
        None, argv=["run.py", "discover", "-qs", str(Path(__file__).parent), *sys.argv[1:]], testRunner=LineRunner
    )

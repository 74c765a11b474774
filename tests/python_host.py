#!/usr/bin/python3
"""Checks that an element error reaches a Python host, whatever that loaded before GStreamer.

Usage: python_host.py PLUGIN
"""

import subprocess
import sys

# Importing cv2 or numpy loads libstdc++ in the same way.
PRELUDES = [
    "pass",
    "import ctypes; ctypes.CDLL('libstdc++.so.6')",
    "import ctypes; ctypes.CDLL('libstdc++.so.6', ctypes.RTLD_GLOBAL)",
]

HOST_PROGRAM = """
import sys
import gi
gi.require_version("Gst", "1.0")
from gi.repository import Gst
Gst.init(None)
Gst.Plugin.load_file(sys.argv[1])
pipeline = Gst.parse_launch("videotestsrc ! cudablur backend=cpu regions=1,2 ! fakesink")
pipeline.set_state(Gst.State.PLAYING)
message = pipeline.get_bus().timed_pop_filtered(60 * Gst.SECOND, Gst.MessageType.ERROR)
pipeline.set_state(Gst.State.NULL)
print(message.parse_error()[0].message)
"""


def run_host(prelude: str, plugin_path: str) -> bool:
    """Returns whether a process that starts with `prelude` reports the error and exits with status 0."""
    command = [sys.executable, "-c", prelude + HOST_PROGRAM, plugin_path]
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=120, check=False)
    has_passed = result.returncode == 0 and "regions must read" in result.stdout
    print(f"{'ok' if has_passed else 'not ok'} - an element error after `{prelude}`: status {result.returncode}")
    return has_passed


if __name__ == "__main__":
    results = [run_host(prelude, sys.argv[1]) for prelude in PRELUDES]
    sys.exit(0 if all(results) else 1)

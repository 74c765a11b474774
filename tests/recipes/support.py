"""Runs the program and the recipes in a temporary directory. FFmpeg makes the inputs and reads the outputs."""

import functools
import json
import os
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

PIPELINES = Path(__file__).resolve().parents[2] / "pipelines"
TRANSCODE = "cudafilters-transcode"
TIMEOUT_SECONDS = 60
# Of the GStreamer that the program links.
GST_LAUNCH = os.path.join(os.environ["GST_TOOLS_DIRECTORY"], "gst-launch-1.0")
GST_INSPECT = os.path.join(os.environ["GST_TOOLS_DIRECTORY"], "gst-inspect-1.0")
X264 = "-c:v libx264 -preset ultrafast -qp 4"
X265 = "-c:v libx265 -preset ultrafast -x265-params log-level=error:qp=4"
BT709 = "-colorspace bt709 -color_primaries bt709 -color_trc bt709"
PQ = "-colorspace bt2020nc -color_primaries bt2020 -color_trc smpte2084"


def get_gradient_input(size: str = "160x96", seconds: float = 0.3, rate: str = "10") -> str:
    """Returns FFmpeg's arguments for a smooth RGB picture in which every channel spans most of its range."""
    channels = "r=20+215*X/W:g=20+215*Y/H:b=235-215*X/W"
    return f"-f lavfi -t {seconds} -i color=s={size}:r={rate},format=gbrp,trim=end_frame=1,geq={channels},loop=-1:1"


def run_ffmpeg(arguments: str, *more_arguments: str) -> bytes:
    command = ["ffmpeg", "-v", "error", "-nostdin", "-y", *shlex.split(arguments), *more_arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=TIMEOUT_SECONDS).stdout


def probe_file(path: str) -> dict[str, Any]:
    options = "-v error -count_frames -count_packets -show_streams -show_format -show_chapters -of json"
    result: dict[str, Any] = json.loads(subprocess.check_output(["ffprobe", *options.split(), f"file:{path}"]))
    return result


def get_streams(path: str, codec_type: str) -> list[dict[str, Any]]:
    return [stream for stream in probe_file(path)["streams"] if stream["codec_type"] == codec_type]


def get_video_fields(path: str, *fields: str) -> tuple[Any, ...]:
    stream = get_streams(path, "video")[0]
    return tuple(stream.get(field) for field in fields)


def count_frames(path: str) -> int:
    return int(get_video_fields(path, "nb_read_frames")[0])


def decode_rgb(path: str, filters: str = "null") -> bytes:
    """Returns the first frame as a player shows it: upright, and converted by its own colour tags."""
    convert = "scale=flags=accurate_rnd+full_chroma_int,format=rgb24"
    return run_ffmpeg(f"-i {shlex.quote('file:' + path)} -frames:v 1 -f rawvideo -vf", f"{convert},{filters}", "-")


def decode_luma(path: str, width: int, height: int) -> bytes:
    """Returns the stored luma codes of the first frame."""
    return run_ffmpeg(f"-i {shlex.quote(path)} -frames:v 1 -f rawvideo -")[: width * height]


def get_mean(codes: bytes) -> float:
    return sum(codes) / len(codes)


@functools.cache
def has_element(name: str) -> bool:
    return subprocess.run([GST_INSPECT, "--exists", name], check=False).returncode == 0


def get_command(program: str, arguments: tuple[str, ...]) -> list[str]:
    return [program if program == TRANSCODE else str(PIPELINES / program), *arguments]


class RecipeTest(unittest.TestCase):
    def setUp(self) -> None:
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.addCleanup(os.chdir, Path.cwd())
        os.chdir(directory.name)

    def run_program(self, program: str, *arguments: str, status: int = 0, **options: Any) -> str:
        """Checks the exit status and returns the messages."""
        result = subprocess.run(
            get_command(program, arguments), capture_output=True, check=False, timeout=TIMEOUT_SECONDS, **options
        )
        messages: str = (result.stdout + result.stderr).decode(errors="replace")
        self.assertEqual(result.returncode, status, messages)
        self.assertNotRegex(messages, "CRITICAL|WARNING")
        return messages

    def start_program(self, program: str, *arguments: str, **options: Any) -> "subprocess.Popen[bytes]":
        """Returns once the program has printed its first progress line, which `progress_line` then holds."""
        process = subprocess.Popen(get_command(program, arguments), stderr=subprocess.PIPE, **options)
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        assert process.stderr is not None
        messages = []
        for line in process.stderr:
            self.progress_line = line.decode()
            if "frames/s" in self.progress_line:
                return process
            messages.append(self.progress_line)
        self.fail(f"No progress line: {messages}")

    def assert_same_picture(self, actual: bytes, expected: bytes, max_mean_error: float = 2) -> None:
        """The default allows for 8-bit 4:2:0 rounding. A wrong range or matrix gives a mean error over 5."""
        self.assertEqual(len(actual), len(expected))
        self.assertLess(get_mean(bytes(abs(a - b) for a, b in zip(actual, expected, strict=True))), max_mean_error)

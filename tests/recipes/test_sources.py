"""Pipes, RTSP, cameras and signals."""

import os
import signal
import struct
import subprocess
from pathlib import Path

from support import (
    TIMEOUT_SECONDS,
    TRANSCODE,
    X264,
    RecipeTest,
    count_frames,
    decode_luma,
    decode_rgb,
    get_gradient_input,
    get_streams,
    run_ffmpeg,
)

CAMERA = "/dev/zero"
WIDTH, HEIGHT = 160, 96
RTSP_VIDEO = (
    "videotestsrc is-live=true pattern=red {} ! video/x-raw,format=I420,width=160,height=96 "
    "! x264enc tune=zerolatency ! rtph264pay name=pay0"
)


def get_camera_environment(frames: dict[str, bytes], **variables: str) -> dict[str, str]:
    """`frames` maps each FOURCC that the camera offers to its frame."""
    for fourcc, frame in frames.items():
        Path(fourcc).write_bytes(frame)
    formats = ",".join(f"{fourcc}={fourcc}" for fourcc in frames)
    return {**os.environ, "LD_PRELOAD": os.environ["MOCK_CAMERA_LIBRARY"], "MOCK_CAMERA": formats, **variables}


def make_counts(row_count: int) -> bytes:
    """A ramp from left to right, over a few hundred of the 16-bit levels."""
    return struct.pack(f"<{WIDTH}H", *range(30000, 30000 + 2 * WIDTH, 2)) * row_count


class SourceTest(RecipeTest):
    def record(self, program: str, *arguments: str, env: dict[str, str] | None = None) -> None:
        process = self.start_program(program, *arguments, env=env)
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.wait(TIMEOUT_SECONDS), 0)

    def start_rtsp_server(self, launch_line: str) -> tuple["subprocess.Popen[bytes]", str]:
        # The server runs on the system's GStreamer, whichever one is under test.
        environment = {name: value for name, value in os.environ.items() if not name.startswith(("GST_", "LD_"))}
        server = subprocess.Popen(
            [Path(__file__).with_name("rtsp_server.py"), launch_line], stdout=subprocess.PIPE, env=environment
        )
        self.addCleanup(server.communicate)
        self.addCleanup(server.kill)
        assert server.stdout is not None
        return server, f"rtspt://127.0.0.1:{int(server.stdout.readline())}/test"

    def assert_limited_range_ramp(self, path: str, height: int) -> None:
        luma = decode_luma(path, WIDTH, height)
        self.assertEqual(get_streams(path, "video")[0]["height"], height)
        for row in (luma[:WIDTH], luma[-WIDTH:]):
            self.assert_same_picture(row, bytes(round(16 + 219 * x / (WIDTH - 1)) for x in range(WIDTH)))

    def test_a_pipe_loses_no_frame(self) -> None:
        for container in ("matroska", "mpegts", "yuv4mpegpipe", "mp4 -movflags frag_keyframe+empty_moov"):
            codec = "" if container == "yuv4mpegpipe" else X264
            data = run_ffmpeg(f"{get_gradient_input(seconds=2)} {codec} -pix_fmt yuv420p -f {container} -")
            for name in ("/dev/stdin", "-"):
                with self.subTest(container=container, name=name):
                    self.run_program("hdr-to-sdr", name, "out.mp4", input=data)
                    self.assertEqual(count_frames("out.mp4"), 20)

    def test_a_file_uri(self) -> None:
        run_ffmpeg(f"{get_gradient_input()} {X264} 'a b.mkv'")
        self.run_program("hdr-to-sdr", Path("a b.mkv").resolve().as_uri(), "out.mp4")
        self.assertEqual(count_frames("out.mp4"), 3)

    def test_rtsp_with_audio(self) -> None:
        _, uri = self.start_rtsp_server(
            RTSP_VIDEO.format("") + " audiotestsrc is-live=true ! alawenc ! rtppcmapay name=pay1"
        )
        self.record("hdr-to-sdr", uri, "out.mp4")
        self.assertGreater(count_frames("out.mp4"), 5)
        self.assertEqual(get_streams("out.mp4", "audio")[0]["codec_name"], "aac")
        self.assert_same_picture(decode_rgb("out.mp4"), bytes((255, 0, 0)) * WIDTH * HEIGHT)

    def test_a_recording_survives_a_stalled_rtsp_server(self) -> None:
        server, uri = self.start_rtsp_server(RTSP_VIDEO.format(""))
        process = self.start_program(TRANSCODE, uri, "out.mkv", "--timeout=4")
        server.send_signal(signal.SIGSTOP)
        self.assertEqual(process.wait(TIMEOUT_SECONDS), 1)
        self.assertGreater(count_frames("out.mkv"), 5)

    def test_camera_formats(self) -> None:
        run_ffmpeg(f"{get_gradient_input()} -frames:v 1 in.png")
        planes = run_ffmpeg("-i in.png -pix_fmt yuv422p -f rawvideo -")
        luma_size = WIDTH * HEIGHT
        chroma = zip(planes[luma_size : luma_size * 3 // 2], planes[luma_size * 3 // 2 :], strict=True)
        frames = {
            "YVYU": run_ffmpeg("-i in.png -pix_fmt yvyu422 -f rawvideo -"),
            "NV16": planes[:luma_size] + bytes(code for pair in chroma for code in pair),
            "NV24": run_ffmpeg("-i in.png -pix_fmt nv24 -f rawvideo -"),
            "MJPG": run_ffmpeg("-i in.png -pix_fmt yuvj422p -q:v 1 -f mjpeg -"),
        }
        for fourcc, frame in frames.items():
            with self.subTest(fourcc):
                environment = get_camera_environment({fourcc: frame})
                self.record("night-camera", CAMERA, "out.mp4", "strength=0", "--quality=100", env=environment)
                self.assert_same_picture(decode_rgb("out.mp4"), decode_rgb("in.png"))

    def test_a_recording_survives_an_unplugged_camera(self) -> None:
        environment = get_camera_environment({"YUYV": make_counts(HEIGHT)}, MOCK_CAMERA_FRAMES="10")
        self.assertIn(CAMERA, self.run_program(TRANSCODE, CAMERA, "out.mp4", status=1, env=environment))
        self.assertGreater(count_frames("out.mp4"), 5)

    def test_thermal_camera_selects_gray16(self) -> None:
        environment = get_camera_environment({"YUYV": bytes(2 * WIDTH * HEIGHT), "Y16 ": make_counts(HEIGHT)})
        self.record("thermal-camera", CAMERA, "out.mp4", "method=global", "--quality=100", env=environment)
        self.assert_limited_range_ramp("out.mp4", HEIGHT)

    def test_thermal_camera_reads_counts_labelled_yuy2(self) -> None:
        environment = get_camera_environment({"YUYV": b"\x50\x80" * WIDTH * 40 + make_counts(HEIGHT - 40)})
        self.record(
            "thermal-camera", CAMERA, "out.mp4", "--counts-row", "40", "method=global", "--quality=100", env=environment
        )
        self.assert_limited_range_ramp("out.mp4", HEIGHT - 40)
        self.assertIn("GRAY16", self.run_program("thermal-camera", CAMERA, "other.mp4", status=1, env=environment))

    def test_a_thermal_file_of_odd_size(self) -> None:
        run_ffmpeg("-f lavfi -i color=r=9:d=0.5,scale=161:97,format=gray16le,geq=lum=30000+X -c:v ffv1 in.mkv")
        self.run_program("thermal-camera", "in.mkv", "out.mp4", "method=global", "--quality=100")
        self.assert_limited_range_ramp("out.mp4", HEIGHT)

    def test_an_interrupt_leaves_a_playable_file(self) -> None:
        # The filter would need 100 s, which is over the timeout.
        run_ffmpeg(f"{get_gradient_input('64x48', 40, '25')} -f lavfi -i sine=d=40:r=8000 {X264} -c:a pcm_s16le in.mov")
        for output in ("out.mov", "out.mkv"):
            with self.subTest(output):
                process = self.start_program(TRANSCODE, "in.mov", output, "--filter=identity sleep-time=100000")
                self.assertRegex(self.progress_line, r"^\d+%, [\d.]+ frames/s, \d:\d\d:\d\d left")
                process.send_signal(signal.SIGINT)
                self.assertEqual(process.wait(TIMEOUT_SECONDS), 130)
                audio_seconds = len(run_ffmpeg(f"-i {output} -vn -f u8 -")) / 8000
                self.assertGreater(count_frames(output), 0)
                self.assertAlmostEqual(audio_seconds, count_frames(output) / 25, delta=0.7)

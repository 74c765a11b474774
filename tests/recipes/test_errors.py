"""Bad input gets a message that names the cause, a non-zero status, and leaves the output as it was."""

import os
from pathlib import Path
from unittest import mock

from support import TRANSCODE, X264, RecipeTest, count_frames, get_gradient_input, run_ffmpeg


class ErrorTest(RecipeTest):
    def setUp(self) -> None:
        super().setUp()
        run_ffmpeg(f"{get_gradient_input()} {X264} -pix_fmt yuv420p in.mp4")
        for name in ("out.mp4", "out.png"):
            Path(name).write_text("previous")

    def assert_fails(self, cause: str, program: str, *arguments: str) -> None:
        with self.subTest(arguments):
            before = {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}
            self.assertRegex(self.run_program(program, *arguments, status=1, input=b""), f"Error: .*{cause}")
            self.assertTrue(before == {path: path.read_bytes() for path in Path().iterdir() if path.is_file()})

    def test_unusable_input(self) -> None:
        run_ffmpeg("-f lavfi -i sine=d=1 audio.m4a")
        Path("empty.mp4").touch()
        Path("truncated.mp4").write_bytes(Path("in.mp4").read_bytes()[:600])
        self.assert_fails("audio.m4a: .*no video track", "hdr-to-sdr", "audio.m4a", "out.mp4")
        self.assert_fails("empty.mp4: .*no data", "hdr-to-sdr", "empty.mp4", "new.mp4")
        self.assert_fails("truncated.mp4: .*no (playable|known) stream", "hdr-to-sdr", "truncated.mp4", "out.mp4")
        self.assert_fails("missing.mp4: No such file", "hdr-to-sdr", "missing.mp4", "out.mp4")
        self.assert_fails("(no|enough) data", "hdr-to-sdr", "-", "out.mp4")
        self.assert_fails("audio.m4a: .*no video track", "clone", "in.mp4", "audio.m4a", "out.mp4")
        self.assert_fails("missing.png: No such file", "clone", "in.mp4", "missing.png", "out.mp4")
        self.assert_fails("does not accept .*I420", "thermal-camera", "in.mp4", "out.mp4")
        self.assert_fails("needs YUY2", "thermal-camera", "in.mp4", "out.mp4", "--counts-row=8")
        self.assert_fails("empty.mp4", "hdr-still", "empty.mp4", "out.png")

    def test_invalid_properties(self) -> None:
        self.assert_fails("cudablur has no .*sigm", "redact", "in.mp4", "out.mp4", "sigm=3")
        self.assert_fails("sigma=2000 .* 0 to 1000", "redact", "in.mp4", "out.mp4", "sigma=2000")
        self.assert_fails("method=box .*gaussian", "redact", "in.mp4", "out.mp4", "method=box")
        self.assert_fails("sigma=3 ! fakesink", "redact", "in.mp4", "out.mp4", "sigma=3 ! fakesink")
        self.assert_fails("regions", "redact", "in.mp4", "out.mp4", "regions=1,2")
        # GObject reports this one as a critical.
        with mock.patch.dict(os.environ, G_DEBUG=""):
            self.assert_fails("2000.*sigma", TRANSCODE, "in.mp4", "out.mp4", "--filter=cudablur sigma=2000")
        self.assert_fails("sigm", TRANSCODE, "in.mp4", "out.mp4", "--filter=cudablur sigm=3")
        self.assert_fails("cudablurr", TRANSCODE, "in.mp4", "out.mp4", "--filter=cudablurr")
        run_ffmpeg("-f lavfi -i color=s=64x48 -frames:v 1 -c:v exr in.exr")
        self.assert_fails("exposure=99", "hdr-still", "in.exr", "out.png", "exposure=99")

    def test_invalid_options(self) -> None:
        self.assert_fails("extension", TRANSCODE, "in.mp4", "out.avi")
        self.assert_fails("h264 .*webm.*vp9", TRANSCODE, "in.mp4", "out.webm", "--codec=h264")
        self.assert_fails("--quality", TRANSCODE, "in.mp4", "out.mp4", "--quality=101")
        for size in ("640", "x", "0x2", "641x", "-2x2"):
            self.assert_fails("--size", TRANSCODE, "in.mp4", "out.mp4", f"--size={size}")
        with mock.patch.dict(os.environ):
            for variable in ("DISPLAY", "WAYLAND_DISPLAY"):
                os.environ.pop(variable, None)
            self.assert_fails("no display", TRANSCODE, "in.mp4")
        self.assert_fails("overwrite", TRANSCODE, "in.mp4", "./in.mp4")
        self.assert_fails("Cannot write", TRANSCODE, "in.mp4", "missing/out.mp4")

    def test_a_failure_after_some_frames(self) -> None:
        self.assert_fails("", TRANSCODE, "in.mp4", "out.mp4", "--filter=identity error-after=3")

    def test_a_truncated_input_is_transcoded_with_a_warning(self) -> None:
        run_ffmpeg(f"-f lavfi -i testsrc2=s=64x48:r=5:d=10 {X264} -movflags faststart long.mp4")
        self.assertNotIn("Warning", self.run_program(TRANSCODE, "long.mp4", "out.mp4"))
        os.truncate("long.mp4", os.stat("long.mp4").st_size // 2)
        self.assertRegex(self.run_program(TRANSCODE, "long.mp4", "out.mp4"), "Warning: .*0:00:0.*0:00:10")

    def test_the_output_keeps_its_link_and_permissions(self) -> None:
        os.chmod("out.mp4", 0o600)
        Path("link.mp4").symlink_to("out.mp4")
        self.run_program(TRANSCODE, "in.mp4", "link.mp4")
        self.assertEqual((count_frames("out.mp4"), os.stat("out.mp4").st_mode & 0o777), (3, 0o600))

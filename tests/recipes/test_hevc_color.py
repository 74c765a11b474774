"""Dolby Vision, ICtCp and the alternative transfer function, from files."""

import os
import subprocess
import unittest
from pathlib import Path

from support import GST_LAUNCH, TIMEOUT_SECONDS, RecipeTest, decode_rgb, get_gradient_input, run_ffmpeg

SAMPLES = Path(os.environ.get("CUDAFILTERS_SAMPLES", ""))
PROFILE_5 = SAMPLES / "hdr/dolby_vision_5_sparks.mp4"
# Containers round the timestamps differently, which would change the smoothing.
TO_RGB = "cudatonemap smoothing-time=0 ! video/x-raw,format=RGB ! filesink location=out.rgb"
RPU_START = b"\0\0\1\x7c\x01"


class LaunchTest(RecipeTest):
    def launch(self, description: str, status: int = 0) -> str:
        result = subprocess.run(
            [GST_LAUNCH, "-v", *description.split()], capture_output=True, check=False, timeout=TIMEOUT_SECONDS
        )
        messages = (result.stdout + result.stderr).decode(errors="replace")
        self.assertEqual(result.returncode != 0, status != 0, messages)
        return messages

    def map_to_rgb(self, path: str, decoder: str = "decodebin") -> bytes:
        self.launch(f"filesrc location={path} ! {decoder} ! {TO_RGB}")
        return Path("out.rgb").read_bytes()


class HevcColorTest(LaunchTest):
    def encode_hdr(self, path: str, transfer: str, matrix: str, x265_options: str = "") -> None:
        """Converts the gradient from PQ or HLG R'G'B' to `matrix`. `x265_options` may mislabel it."""
        convert = f"zscale=tin={transfer}:pin=bt2020:t={transfer}:p=bt2020:m={matrix}:r=tv,format=yuv444p10le"
        run_ffmpeg(
            f"{get_gradient_input(seconds=0.1)} -vf format=gbrp16le,colorlevels=romin=.3:gomin=.3:bomin=.3:"
            f"romax=.5:gomax=.5:bomax=.5,{convert} -c:v libx265 -preset ultrafast "
            f"-x265-params log-level=error:qp=2{x265_options} {path}"
        )

    def test_ictcp_looks_like_ycbcr(self) -> None:
        self.encode_hdr("ictcp.mp4", "smpte2084", "ictcp")
        self.encode_hdr("ycbcr.mp4", "smpte2084", "bt2020nc")
        self.assert_same_picture(self.map_to_rgb("ictcp.mp4"), self.map_to_rgb("ycbcr.mp4"))

    def test_hlg_that_only_the_sei_signals(self) -> None:
        self.encode_hdr("tagged.mp4", "arib-std-b67", "bt2020nc")
        self.encode_hdr("sei.h265", "arib-std-b67", "bt2020nc", ":transfer=bt2020-10:atc-sei=18")
        self.assert_same_picture(self.map_to_rgb("sei.h265"), self.map_to_rgb("tagged.mp4"), 0.5)

    def test_the_parser_is_plugged_only_beside_cudatonemap(self) -> None:
        self.encode_hdr("in.mp4", "smpte2084", "bt2020nc")
        self.assertNotIn("cudahdrparse", self.launch("filesrc location=in.mp4 ! decodebin ! cudablur ! fakesink"))
        self.assertIn("cudahdrparse", self.launch("filesrc location=in.mp4 ! decodebin ! cudatonemap ! fakesink"))


@unittest.skipUnless(PROFILE_5.exists(), "CUDAFILTERS_SAMPLES is not set")
class Profile5Test(LaunchTest):
    def cut_clip(self, output: str) -> None:
        run_ffmpeg("-i", str(PROFILE_5), "-an", "-c", "copy", "-tag:v", "hvc1", "-frames:v", "5", output)

    def test_every_container_and_decoder_gives_the_same_picture(self) -> None:
        self.cut_clip("in.mp4")
        expected = self.map_to_rgb("in.mp4")
        self.assertTrue(self.map_to_rgb("in.mp4", "qtdemux ! h265parse ! avdec_h265") == expected)
        for path in ("in.mkv", "in.ts"):
            self.cut_clip(path)
            for decoder in ("decodebin", "decodebin3"):
                with self.subTest(path=path, decoder=decoder):
                    self.assertTrue(self.map_to_rgb(path, decoder) == expected)

    def test_stills_look_like_libplacebos(self) -> None:
        self.cut_clip("in.mp4")
        expected = decode_rgb(str(SAMPLES / "hdr/libplacebo" / f"{PROFILE_5.stem}.png"))
        for path in ("out.png", "out.jpg"):
            with self.subTest(path=path):
                self.run_program("hdr-to-sdr", "in.mp4", path, "--size=480x")
                self.assert_same_picture(decode_rgb(path), expected, 5)

    def test_an_unusable_rpu_is_an_error_only_in_cudatonemap(self) -> None:
        self.cut_clip("in.h265")
        first, *others = Path("in.h265").read_bytes().split(RPU_START)
        damaged = [part[:20] + bytes([part[20] ^ 0x10]) + part[21:] for part in others]
        Path("damaged.h265").write_bytes(RPU_START.join([first, *damaged]))
        self.assertIn("checksum", self.launch(f"filesrc location=damaged.h265 ! decodebin ! {TO_RGB}", status=1))
        for parser in ("h265parse", "cudahdrparse"):
            self.launch(f"filesrc location=damaged.h265 ! {parser} ! video/x-h265,alignment=au ! filesink location={parser}")
        self.assertEqual(Path("cudahdrparse").read_bytes(), Path("h265parse").read_bytes())

    def test_an_element_that_loses_the_rpu_is_an_error(self) -> None:
        self.cut_clip("in.mp4")
        for element in ("compositor", "videoconvert ! video/x-raw,format=ARGB64"):
            messages = self.launch(f"filesrc location=in.mp4 ! decodebin ! {element} ! {TO_RGB}", status=1)
            self.assertIn("Dolby Vision profile 5", messages)

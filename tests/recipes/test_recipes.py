"""Each recipe, its --help, and the example program."""

import os
import statistics
import subprocess
from pathlib import Path

from support import (
    GST_LAUNCH,
    PIPELINES,
    PQ,
    TIMEOUT_SECONDS,
    X264,
    X265,
    RecipeTest,
    count_frames,
    decode_rgb,
    get_gradient_input,
    get_mean,
    get_streams,
    get_video_fields,
    run_ffmpeg,
)
from test_pictures import add_rotation

PHONE_CLIP = 'a "phone" clip\'s name! é=1.mp4'
OUTPUT = 'it\'s "the" result ! 100%.mp4'


def make_phone_clip() -> None:
    """PQ with a rotation tag and audio. Its left half, as stored, is at 203 cd/m²."""
    picture = "color=s=320x180:r=10:d=1,format=yuv420p10le,geq=lum='if(lt(X,160),573,64)':cb=512:cr=512"
    run_ffmpeg(f'-f lavfi -i "{picture}" -f lavfi -i sine=d=1 {X265} {PQ} stored.mp4')
    add_rotation("stored.mp4", 90, PHONE_CLIP)


class RecipesTest(RecipeTest):
    def test_help_prints_a_line_that_runs(self) -> None:
        run_ffmpeg(f"{get_gradient_input()} {X264} -pix_fmt yuv420p input.mp4 -frames:v 1 patch.png -c:v ffv1 pq.mkv")
        for recipe in (path.name for path in PIPELINES.iterdir() if os.access(path, os.X_OK)):
            with self.subTest(recipe):
                text = self.run_program(recipe, "--help")
                self.assertTrue(text.startswith(f"Usage: {recipe} "))
                line = text[text.index("  gst-launch-1.0 ") :].replace("autovideosink", "fakesink")
                line = line.replace("v4l2src", "videotestsrc num-buffers=2").replace("gst-launch-1.0", GST_LAUNCH)
                subprocess.run(["bash", "-c", line], stdout=subprocess.DEVNULL, check=True, timeout=TIMEOUT_SECONDS)

    def test_hdr_to_sdr(self) -> None:
        make_phone_clip()
        self.run_program("hdr-to-sdr", PHONE_CLIP, OUTPUT)
        fields = get_video_fields(OUTPUT, "width", "height", "color_transfer", "nb_read_frames")
        self.assertEqual(fields, (180, 320, "bt709", "10"))
        self.assertEqual(get_streams(OUTPUT, "audio")[0]["codec_name"], "aac")
        self.assertGreater(get_mean(decode_rgb(OUTPUT, "crop=180:100:0:220")), 249)

    def test_the_live_test_source(self) -> None:
        for recipe in ("night-camera", "thermal-camera"):
            self.run_program(recipe, "test", OUTPUT)
            self.assertEqual(count_frames(OUTPUT), 30)

    def test_night_camera_properties_reach_both_elements(self) -> None:
        run_ffmpeg("-f lavfi -i color=0x181818:s=160x96:r=10:d=0.3,noise=c0s=6:c0f=t -pix_fmt yuv420p -c:v ffv1 in.mkv")

        def measure_luma(*properties: str) -> tuple[float, float]:
            self.run_program("night-camera", "in.mkv", "--sink", "filesink location=out.yuv", *properties)
            luma = Path("out.yuv").read_bytes()[: 160 * 96]
            return statistics.fmean(luma), statistics.pstdev(luma)

        input_mean, input_deviation = measure_luma("strength=0")
        self.assertGreater(input_deviation, 3)
        mean, deviation = measure_luma("max-gain=1")
        self.assertAlmostEqual(mean, input_mean, delta=1)
        self.assertLess(deviation, input_deviation / 2)
        self.assertGreater(measure_luma("max-gain=1", "noise=0.1")[1], 0.9 * input_deviation)
        self.assertGreater(measure_luma()[0], 100)

    def test_thermal_camera_palette(self) -> None:
        run_ffmpeg("-f lavfi -i color=r=9:d=0.3,scale=160:96,format=gray16le,geq=lum=30000+X -c:v ffv1 in.mkv")
        self.run_program("thermal-camera", "in.mkv", OUTPUT, "palette=viridis", "method=linear")
        self.assert_same_picture(decode_rgb(OUTPUT, "crop=2:2:80:48")[:3], bytes([33, 145, 140]), 4)

    def test_without_an_output_frames_go_to_the_sink(self) -> None:
        run_ffmpeg(f"{get_gradient_input()} {X264} -pix_fmt yuv420p in.mp4")
        self.run_program("night-camera", "in.mp4", "--sink", "filesink location=out.yuv")
        self.assertEqual(os.stat("out.yuv").st_size, 3 * 160 * 96 * 3 // 2)

    def test_redact(self) -> None:
        self.run_program("redact", "test", OUTPUT, "regions=<<0, 0, 64, 64>>", "method=fill")
        self.assertLess(max(decode_rgb(OUTPUT, "crop=56:56:0:0")), 10)

    def test_reframe(self) -> None:
        self.run_program("reframe", "test", OUTPUT)
        self.assertEqual(get_video_fields(OUTPUT, "width", "height"), (202, 360))

    def test_clone(self) -> None:
        make_phone_clip()
        run_ffmpeg("-f lavfi -i color=white:s=40x40 -frames:v 1 'white patch.png'")
        self.run_program("clone", PHONE_CLIP, "white patch.png", OUTPUT, "color-preservation=1")
        self.assertGreater(get_mean(decode_rgb(OUTPUT, "crop=32:32:0:0")), 249)
        self.run_program("clone", "test", PHONE_CLIP, OUTPUT, "width=90")
        self.assertEqual(count_frames(OUTPUT), 30)

    def test_clone_with_a_jpeg_mask_of_another_size(self) -> None:
        run_ffmpeg(f"-f lavfi -i color=black:s=96x64:r=10:d=0.3 {X264} in.mp4")
        run_ffmpeg("-f lavfi -i color=white:s=64x64 -frames:v 1 patch.png")
        mask = "color=s=150x150,format=gray,geq=lum='255*lt(hypot(X-75,Y-75),45)'"
        run_ffmpeg(f'-f lavfi -i "{mask}" -frames:v 1 -q:v 12 "the mask.jpg"')
        self.run_program("clone", "in.mp4", "patch.png", "out.png", "--mask", "the mask.jpg", "color-preservation=1")
        for index, code in enumerate(decode_rgb("out.png", "crop=64:64:0:0")[::3]):
            radius = abs(complex(index % 64 - 31.7, index // 64 - 31.7))
            if abs(radius - 19.2) > 3:
                self.assertAlmostEqual(code, 255 if radius < 19.2 else 0, delta=2)

    def test_remove_logo(self) -> None:
        logo = "drawbox=20:10:30:20:white:fill"
        run_ffmpeg(f"-f lavfi -i color=0x406080:s=96x64:r=10:d=0.3,{logo} {X264} -qp 1 in.mp4")
        run_ffmpeg(f"-f lavfi -i color=black:s=96x64,{logo} -frames:v 1 mask.png")
        for selection in ("regions=<<20,10,30,20>>", "--mask=mask.png"):
            self.run_program("remove-logo", "in.mp4", OUTPUT, selection)
            green = decode_rgb(OUTPUT, "crop=96:64:0:0")[1::3]
            self.assertLess(max(green) - min(green), 5)
            self.assertEqual(count_frames(OUTPUT), 3)
        result = subprocess.run([PIPELINES / "remove-logo", "in.mp4", OUTPUT], capture_output=True, check=False)
        self.assertEqual(result.returncode, 2)
        self.assertIn(b"regions=", result.stderr)

    def test_clone_keeps_the_alpha_of_a_patch_that_needs_conversion(self) -> None:
        run_ffmpeg(f"-f lavfi -i color=black:s=96x64:r=10:d=0.3 {X264} in.mp4")
        patch = "color=s=64x64:r=10:d=3,format=yuva444p,geq=lum=235:cb=128:cr=128:a='255*lt(X,32)'"
        run_ffmpeg(f'-f lavfi -i "{patch}" -c:v prores_ks -profile:v 4444 patch.mov')
        self.run_program("clone", "in.mp4", "patch.mov", "out.mp4", "color-preservation=1")
        self.assertGreater(get_mean(decode_rgb("out.mp4", "crop=20:40:4:12")), 249)
        self.assertLess(get_mean(decode_rgb("out.mp4", "crop=20:40:40:12")), 3)
        self.assertEqual(count_frames("out.mp4"), 3)

    def test_side_by_side(self) -> None:
        make_phone_clip()
        self.run_program("side-by-side", PHONE_CLIP, OUTPUT)
        self.assertEqual(get_video_fields(OUTPUT, "width", "height", "nb_read_frames"), (1920, 720, "10"))

    def test_hdr_still(self) -> None:
        # Linear values from 1 to 64, which a decoder that clips would show as one white.
        ramp = "X*1000+1000"
        picture = (
            f"color=s=64x48,format=gbrp16le,geq=r={ramp}:g={ramp}:b={ramp},"
            "zscale=tin=linear:t=linear,format=gbrpf32le,exposure=3,exposure=3"
        )
        # Radiance needs FFmpeg 6.
        for codec in ("exr", "hdr") if b" hdr " in run_ffmpeg("-encoders") else ("exr",):
            run_ffmpeg(f"-f lavfi -i {picture} -frames:v 1 -f image2 -c:v {codec} bright.{codec}")
            self.run_program("hdr-still", f"bright.{codec}", "out.png", "dither=false")
            row = decode_rgb("out.png", "crop=64:1")[::3]
            self.assertEqual(list(row), sorted(row))
            self.assertGreater(row[60] - row[12], 70)

    def test_the_example_reports_regions(self) -> None:
        lines = subprocess.check_output([os.environ["WATCH_SALIENCY"]], text=True, timeout=TIMEOUT_SECONDS).splitlines()
        self.assertEqual([line for line in lines if line.startswith("0:00:00") and "#2" in line], [])
        self.assertGreater(sum("#1 region" in line for line in lines), 50)

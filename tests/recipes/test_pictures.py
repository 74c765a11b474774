"""Input formats, levels, orientation, size and fields."""

import subprocess
from pathlib import Path

from support import (
    BT709,
    GST_LAUNCH,
    PQ,
    TRANSCODE,
    X264,
    X265,
    RecipeTest,
    count_frames,
    decode_rgb,
    get_gradient_input,
    get_mean,
    get_video_fields,
    has_element,
    run_ffmpeg,
)

TO_BT709 = f"-vf scale=out_color_matrix=bt709,setparams=colorspace=bt709 {BT709}"


def add_rotation(source: str, degrees: int, output: str) -> None:
    # FFmpeg 5 lacks the first option, and FFmpeg 7 ignores the second.
    if b"-display_rotation" in run_ffmpeg("-h long"):
        run_ffmpeg(f"-display_rotation {degrees} -i {source} -c copy", output)
    else:
        run_ffmpeg(f"-i {source} -c copy -metadata:s:v rotate={degrees}", output)


class PictureTest(RecipeTest):
    def test_every_input_format_keeps_its_colours(self) -> None:
        cases = {
            "prores4444.mov": f"-c:v prores_ks -profile:v 4444 -pix_fmt yuva444p10le {TO_BT709}",
            "ntsc.dv": "-s 720x480 -r 30000/1001 -pix_fmt yuv411p",
            "rgb.mp4": "-c:v libx264rgb -qp 4",
            "alpha.webm": f"-c:v libvpx-vp9 -deadline realtime -crf 4 -pix_fmt yuva420p {TO_BT709}",
            "422p12.mkv": f"{X265} -pix_fmt yuv422p12le {TO_BT709}",
            "444p12.mkv": f"{X265} -pix_fmt yuv444p12le {TO_BT709}",
            "v210.mov": "-c:v v210",
            "gbr10.mkv": "-c:v ffv1 -pix_fmt gbrp10le",
            "gray.mkv": "-c:v ffv1 -pix_fmt gray -color_range pc",
            "410.avi": "-c:v ffv1 -pix_fmt yuv410p",
            "mjpeg.avi": "-c:v mjpeg -q:v 1 -pix_fmt yuvj422p",
            "palette.png": "-frames:v 1 -pix_fmt pal8 -sws_dither none -vf format=gray",
            "elementary.264": f"{X264} -pix_fmt yuv420p",
        }
        if not has_element("dvdemux"):
            del cases["ntsc.dv"]
        for source, arguments in cases.items():
            with self.subTest(source):
                run_ffmpeg(f"{get_gradient_input()} {arguments} {source}")
                self.run_program("hdr-to-sdr", source, "out.mp4", "--quality=100")
                self.assertEqual(get_video_fields("out.mp4", "pix_fmt", "color_range"), ("yuv420p", "tv"))
                self.assertEqual(count_frames("out.mp4"), count_frames(source))
                self.assert_same_picture(decode_rgb("out.mp4"), decode_rgb(source))

    def test_every_codec_signals_its_colours(self) -> None:
        run_ffmpeg(f"{get_gradient_input()} -c:v ffv1 -pix_fmt gbrp10le in.mkv")
        for codec, element in (("h265", "x265enc"), ("vp9", "vp9enc")):
            for output in ("out.mp4", "out.mkv") if has_element(element) else ():
                with self.subTest(codec=codec, output=output):
                    self.run_program(TRANSCODE, "in.mkv", output, "--codec", codec, "--quality=100")
                    self.assert_same_picture(decode_rgb(output), decode_rgb("in.mkv"))

    def test_hdr_prores_4444_matches_the_same_picture_without_alpha(self) -> None:
        ramp = "color=s=160x96:r=10:d=0.1,format=yuv444p10le,geq=lum=100+4*X:cb=490:cr=530"
        run_ffmpeg(f"-f lavfi -i {ramp} -c:v prores_ks -profile:v 4444 -pix_fmt yuva444p10le {PQ} in.mov")
        run_ffmpeg(f"-i in.mov {X265} -pix_fmt yuv444p10le {PQ} in.mkv")
        for source in ("in.mov", "in.mkv"):
            self.run_program("hdr-to-sdr", source, f"{source}.png", "dither=false")
        self.assert_same_picture(decode_rgb("in.mov.png"), decode_rgb("in.mkv.png"), max_mean_error=0.5)

    def test_hdr_that_the_filter_leaves_is_tone_mapped(self) -> None:
        run_ffmpeg(f"{get_gradient_input()} {X265} -pix_fmt yuv420p10le {PQ} in.mp4")
        self.run_program(TRANSCODE, "in.mp4", "implicit.mp4")
        self.run_program("hdr-to-sdr", "in.mp4", "explicit.mp4")
        self.assertEqual(get_video_fields("implicit.mp4", "color_transfer"), ("bt709",))
        self.assert_same_picture(decode_rgb("implicit.mp4"), decode_rgb("explicit.mp4"), max_mean_error=0.5)

    def test_a_full_range_mp4_with_a_colr_box_keeps_its_levels(self) -> None:
        for tags in (f"-vf scale=out_color_matrix=bt709:out_range=pc {BT709}", "-vf scale=out_range=pc"):
            with self.subTest(tags):
                run_ffmpeg(
                    f"{get_gradient_input()} {X264} -pix_fmt yuv420p {tags} -color_range pc -movflags write_colr in.mp4"
                )
                self.run_program("night-camera", "in.mp4", "out.mp4", "strength=0", "--quality=100")
                self.assert_same_picture(decode_rgb("out.mp4"), decode_rgb("in.mp4"))

    def test_stills_keep_their_colours_size_and_alpha(self) -> None:
        run_ffmpeg(f"{get_gradient_input()} {X264} -pix_fmt yuv420p {TO_BT709} in.mp4")
        for output in ("out.png", "out.jpg"):
            self.run_program(TRANSCODE, "in.mp4", output, "--quality=100")
            self.assert_same_picture(decode_rgb(output), decode_rgb("in.mp4"))
        run_ffmpeg(f"{get_gradient_input()} -vf scale=161:97,format=rgba,colorchannelmixer=aa=0.5 -frames:v 1 in.png")
        self.run_program(TRANSCODE, "in.png", "out.png")
        self.assertTrue(run_ffmpeg("-i in.png -f rawvideo -") == run_ffmpeg("-i out.png -f rawvideo -"))

    def test_a_still_of_a_long_stream_is_one_picture(self) -> None:
        run_ffmpeg(f"{get_gradient_input(seconds=20)} {X265} -pix_fmt yuv420p in.h265")
        for output, signature in (("out.png", b"IHDR"), ("out.jpg", b"JFIF")):
            self.run_program("night-camera", "in.h265", output, "--timeout=10")
            self.assertEqual(Path(output).read_bytes().count(signature), 1)

    def test_a_16_bit_png_is_right_or_refused(self) -> None:
        run_ffmpeg(f"{get_gradient_input()} -frames:v 1 -pix_fmt rgb48be in.png")
        if b"GStreamer 1.22" in subprocess.check_output([GST_LAUNCH, "--version"]):
            self.assertIn("16-bit RGB PNG", self.run_program(TRANSCODE, "in.png", "out.png", status=1))
        else:
            self.run_program(TRANSCODE, "in.png", "out.png")
            self.assert_same_picture(decode_rgb("out.png"), decode_rgb("in.png"))

    def test_rotated_input_is_upright(self) -> None:
        for degrees, arguments in (
            (90, f"{X264} -pix_fmt yuv420p"),
            (180, f"{X265} -pix_fmt yuv420p10le"),
            (270, f"{X264} -pix_fmt yuv422p10le"),
        ):
            with self.subTest(degrees):
                run_ffmpeg(f"{get_gradient_input()} {arguments} {TO_BT709} stored.mp4")
                add_rotation("stored.mp4", degrees, "in.mp4")
                self.run_program("hdr-to-sdr", "in.mp4", "out.mp4", "--quality=100")
                self.assertEqual(
                    get_video_fields("out.mp4", "width", "side_data_list"), (160 if degrees == 180 else 96, None)
                )
                self.assert_same_picture(decode_rgb("out.mp4"), decode_rgb("in.mp4"))

    def test_size(self) -> None:
        run_ffmpeg(f"{get_gradient_input('120x90')} -vf setsar=4/3 {X264} -pix_fmt yuv420p in.mp4")
        for size, expected in (("320x", (320, 180)), ("x46", (82, 46)), ("160x160", (160, 160))):
            with self.subTest(size):
                self.run_program("hdr-to-sdr", "in.mp4", "out.mp4", "--size", size)
                width, height, aspect_ratio = get_video_fields("out.mp4", "width", "height", "sample_aspect_ratio")
                self.assertEqual((width, height, aspect_ratio or "1:1"), (*expected, "1:1"))
        self.assertLess(get_mean(decode_rgb("out.mp4", "crop=160:30:0:0")), 2)
        self.assert_same_picture(
            decode_rgb("out.mp4", "crop=150:80"), decode_rgb("in.mp4", "scale=160:90,crop=150:80"), 3
        )
        self.run_program("hdr-to-sdr", "in.mp4", "out.mkv")
        self.assertEqual(get_video_fields("out.mkv", "width", "sample_aspect_ratio"), (120, "4:3"))

    def test_a_change_of_size_is_scaled_to_the_first_size(self) -> None:
        with open("in.264", "wb") as stream:
            stream.writelines(
                run_ffmpeg(f"{get_gradient_input(size)} {X264} -pix_fmt yuv420p -f h264 -")
                for size in ("160x96", "80x48")
            )
        self.run_program("night-camera", "in.264", "out.mkv")
        self.assertEqual(get_video_fields("out.mkv", "width", "nb_read_frames"), (160, "6"))

    def test_the_field_order_survives(self) -> None:
        # Luma rises by 16 from each field to the next.
        fields = "color=s=64x48:r=50:d=0.24,format=yuv420p,geq=lum=30+16*N:cb=128:cr=128"
        for order, top in (("tff", 1), ("bff", 0)):
            for source, encoder in (("in.mp4", X264), ("in.ts", "-c:v mpeg2video -q:v 1")):
                run_ffmpeg(
                    f"-f lavfi -i {fields},interlace={order}:lowpass=off {encoder} -flags +ildct+ilme -top {top} -r 25 {source}"
                )
                for output in ("out.mp4", "out.webm"):
                    with self.subTest(order=order, source=source, output=output):
                        self.run_program("hdr-to-sdr", source, output, "--quality=100")
                        is_interlaced = output == "out.mp4" and has_element("x264enc")
                        split = "separatefields," if is_interlaced else ""
                        levels = run_ffmpeg(f"-i {output} -vf {split}crop=2:2:32:8 -vsync 0 -f rawvideo -")
                        self.assertEqual([round((level - 30) / 16) for level in levels[::6]], list(range(12)))

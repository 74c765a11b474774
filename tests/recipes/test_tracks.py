"""Audio, subtitles, tags and containers."""

import os
from pathlib import Path

from support import (
    TRANSCODE,
    X264,
    RecipeTest,
    count_frames,
    get_gradient_input,
    get_streams,
    get_video_fields,
    has_element,
    probe_file,
    run_ffmpeg,
)

SUBTITLES = "1\n00:00:00,500 --> 00:00:01,000\nTom & Jerry's\n\n2\n00:00:15,000 --> 00:00:16,000\nzwölf\n\n"
VIDEO = f"{X264} -pix_fmt yuv420p"


def get_audio_codecs(path: str) -> list[str]:
    return [stream["codec_name"] for stream in get_streams(path, "audio")]


def count_samples(path: str, index: int) -> int:
    return len(run_ffmpeg(f"-i {path} -map 0:a:{index} -ac 1 -ar 8000 -f u8 -"))


class TrackTest(RecipeTest):
    def make_movie(self, path: str, subtitle_codec: str) -> None:
        """20 s of video, 20 s of AAC, 1 s of AC-3 and subtitles."""
        Path("in.srt").write_text(SUBTITLES, encoding="utf-8")
        run_ffmpeg(
            f"{get_gradient_input('64x48', 20, '5')} -f lavfi -i sine=d=20:r=16000 -f lavfi -i sine=d=1:r=48000 -i in.srt "
            f"-map 0 -map 1 -map 2 -map 3 {VIDEO} -c:a:0 aac -aac_coder fast -c:a:1 ac3 -c:s {subtitle_codec} "
            f"-metadata title=Holiday -metadata:s:a:0 language=eng -metadata:s:a:1 language=fra {path}"
        )

    def test_every_track_is_copied(self) -> None:
        for source, subtitle_codec in (("in.mkv", "srt"), ("in.mp4", "mov_text")):
            self.make_movie(source, subtitle_codec)
            for output in ("out.mp4", "out.mov", "out.mkv"):
                with self.subTest(source=source, output=output):
                    self.assertNotIn("Left out", self.run_program("hdr-to-sdr", source, output))
                    self.assertEqual(count_frames(output), 100)
                    self.assertEqual(get_audio_codecs(output), ["aac", "ac3"])
                    languages = [stream["tags"]["language"][:2] for stream in get_streams(output, "audio")]
                    self.assertEqual(languages, ["en", "fr"])
                    self.assertAlmostEqual(count_samples(output, 0) / 8000, 20, delta=0.15)
                    self.assertAlmostEqual(count_samples(output, 1) / 8000, 1, delta=0.15)
                    cues = run_ffmpeg(f"-i {output} -f srt -").decode()
                    self.assertRegex(cues, r"(?s)00:00:00,[45].*Tom & Jerry's.*00:00:1(5,0|4,9).*zwölf")
                    tags = {key.lower(): value for key, value in probe_file(output)["format"]["tags"].items()}
                    self.assertEqual(tags["title"], "Holiday")

    def test_a_short_track_of_an_mp4_is_kept_from_a_pipe(self) -> None:
        self.make_movie("-movflags faststart in.mp4", "mov_text")
        self.run_program(TRANSCODE, "-", "out.mkv", input=Path("in.mp4").read_bytes())
        self.assertEqual(get_audio_codecs("out.mkv"), ["aac", "ac3"])

    def test_webm_reencodes_audio_and_names_the_subtitles(self) -> None:
        self.make_movie("in.mkv", "srt")
        messages = self.run_program(TRANSCODE, "in.mkv", "out.webm")
        self.assertRegex(messages, "Left out: .*Text")
        self.assertRegex(messages, "Re-encoding .*AC-3")
        self.assertEqual(get_audio_codecs("out.webm"), ["opus", "opus"])
        self.assertAlmostEqual(count_samples("out.webm", 0) / 8000, 20, delta=0.15)
        self.assertEqual(count_frames("out.webm"), 100)

    def test_audio_is_copied_if_the_container_allows(self) -> None:
        cases = (
            ("in.ts", "aac", "out.mp4", "aac"),
            ("in.avi", "libmp3lame", "out.mp4", "mp3"),
            ("in.mov", "pcm_s16le", "out.mp4", "aac"),
            ("in.mov", "pcm_s16le", "out.mov", "pcm_s16le"),
            ("in.mkv", "flac", "out.mkv", "flac"),
            ("in.mkv", "libvorbis -ac 6", "out.mp4", "aac"),
            ("in.mov", "alac", "out.mkv", "opus"),
        )
        for source, encoder, output, expected in cases:
            with self.subTest(source=source, encoder=encoder, output=output):
                run_ffmpeg(f"{get_gradient_input(seconds=1)} -f lavfi -i sine=d=1 {VIDEO} -c:a {encoder} {source}")
                self.run_program(TRANSCODE, source, output)
                self.assertEqual(get_audio_codecs(output), [expected])
                self.assertAlmostEqual(count_samples(output, 0) / 8000, 1, delta=0.1)

    def test_audio_without_a_decoder_is_copied_or_named(self) -> None:
        run_ffmpeg(f"{get_gradient_input()} -f lavfi -i sine=d=0.3:r=48000 {VIDEO} -c:a ac3 in.mkv")
        environment = {**os.environ, "GST_PLUGIN_FEATURE_RANK": "a52dec:0,avdec_ac3:0,avdec_ac3_fixed:0"}
        self.run_program(TRANSCODE, "in.mkv", "out.mp4", env=environment)
        self.assertEqual(get_audio_codecs("out.mp4"), ["ac3"])
        self.assertRegex(self.run_program(TRANSCODE, "in.mkv", "out.webm", env=environment), "Left out: .*AC-3")

    def test_audio_keeps_its_offset(self) -> None:
        run_ffmpeg(f"{get_gradient_input(seconds=2)} -itsoffset 1 -f lavfi -i sine=d=1:r=48000 {VIDEO} -c:a ac3 in.mkv")
        for output in ("out.mp4", "out.webm"):
            self.run_program(TRANSCODE, "in.mkv", output)
            video, audio = (float(get_streams(output, kind)[0]["start_time"]) for kind in ("video", "audio"))
            self.assertAlmostEqual(audio - video, 1, delta=0.03)

    def test_a_second_video_track_is_filtered_too(self) -> None:
        run_ffmpeg(f"{get_gradient_input()} {get_gradient_input('64x48')} -map 0 -map 1 {VIDEO} in.mkv")
        self.run_program(TRANSCODE, "in.mkv", "out.mp4", "--filter", "cudablur method=fill")
        self.assertEqual([stream["width"] for stream in get_streams("out.mp4", "video")], [160, 64])
        self.assertLess(max(run_ffmpeg("-i out.mp4 -map 0:v:1 -pix_fmt gray -f rawvideo -")), 4)
        self.assertIn("Left out: every video track but the first", self.run_program("redact", "in.mkv", "out.mp4"))
        self.assertEqual(len(get_streams("out.mp4", "video")), 1)

    def test_the_extension_selects_the_container(self) -> None:
        run_ffmpeg(f"{get_gradient_input()} {VIDEO} in.mp4")
        signatures = {
            "mp4": b"ftypmp42",
            "MOV": b"ftypqt",
            "mkv": b"matroska",
            "webm": b"webm",
            "png": b"PNG",
            "jpg": b"JFIF",
        }
        for extension, signature in signatures.items():
            with self.subTest(extension):
                self.run_program(TRANSCODE, "in.mp4", f"out.{extension}")
                self.assertIn(signature, Path(f"out.{extension}").read_bytes()[:64])
                self.assertEqual(count_frames(f"out.{extension}"), 1 if extension in ("png", "jpg") else 3)

    def test_codec_and_quality(self) -> None:
        run_ffmpeg(f"-f lavfi -i testsrc2=s=160x96:r=10:d=0.3,noise=alls=20 {VIDEO} in.mp4")
        encoders = {
            "h264": ("x264enc", "h264"),
            "h265": ("x265enc", "hevc"),
            "vp9": ("vp9enc", "vp9"),
        }
        for codec, (element, name) in encoders.items():
            for output in ("out.mp4", "out.mkv") if has_element(element) else ():
                with self.subTest(codec=codec, output=output):
                    sizes = []
                    for quality in ("20", "95"):
                        self.run_program("hdr-to-sdr", "in.mp4", output, "--codec", codec, "--quality", quality)
                        sizes.append(Path(output).stat().st_size)
                    self.assertEqual(get_video_fields(output, "codec_name", "nb_read_frames"), (name, "3"))
                    self.assertGreater(sizes[1], 2 * sizes[0])

    def test_redact_writes_no_image_title_or_location(self) -> None:
        run_ffmpeg("-f lavfi -i testsrc2=s=64x48 -frames:v 1 cover.png")
        Path("chapters.txt").write_text(";FFMETADATA1\n[CHAPTER]\nTIMEBASE=1/10\nSTART=0\nEND=9\ntitle=SECRET\n")
        Path("in.srt").write_text(SUBTITLES, encoding="utf-8")
        run_ffmpeg("-f lavfi -i sine=d=1 -metadata title=SECRET vorbis.ogg -metadata title=SECRET in.flac")
        run_ffmpeg("-i in.srt in.ass")
        Path("in.ass").write_bytes(
            Path("in.ass").read_bytes().replace(b"[Script Info]", b"[Script Info]\nTitle: SECRET")
        )
        tags = "-metadata title=SECRET -metadata comment=SECRET -metadata location=+48.8577+002.2950/ -metadata:s title=SECRET"
        run_ffmpeg(
            f"{get_gradient_input(seconds=1)} -f lavfi -i sine=d=1 -i cover.png -map 0 -map 1 -map 2 {VIDEO} "
            f"-c:v:1 copy -disposition:v:1 attached_pic {tags} in.mp4"
        )
        run_ffmpeg(
            f"{get_gradient_input(seconds=1)} -i vorbis.ogg -i in.flac -i in.ass -i chapters.txt -map 0 -map 1 -map 2 -map 3 "
            f"-map_chapters 4 {VIDEO} -c:a copy -c:s copy {tags} -attach cover.png -metadata:s:t mimetype=image/png in.mkv"
        )
        for source in ("in.mp4", "in.mkv"):
            for output in ("out.mp4", "out.mov", "out.mkv", "out.webm", "out.png", "out.jpg"):
                with self.subTest(source=source, output=output):
                    self.run_program("redact", source, output, "regions=<<0,0,32,32>>")
                    data = Path(output).read_bytes()
                    for secret in (b"SECRET", b"48.85", b"loci", b"\xa9xyz", Path("cover.png").read_bytes()[40:100]):
                        self.assertTrue(secret not in data, secret)
                    if output not in ("out.png", "out.jpg"):
                        self.assertEqual(len(get_audio_codecs(output)), len(get_audio_codecs(source)))
        self.assertIn("Left out: cover images", self.run_program(TRANSCODE, "in.mp4", "out.mp4"))
        self.assertEqual(len(get_streams("out.mp4", "video")), 1)

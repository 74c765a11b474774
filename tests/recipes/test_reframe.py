"""The reframe recipe, with and without the face model."""

import os

from support import X264, RecipeTest, count_frames, get_video_fields, run_ffmpeg
from test_faces import MODEL, SAMPLES, detect_faces, make_environment, requires_samples


class ReframeTest(RecipeTest):
    def test_a_missing_model_is_reported_and_every_frame_and_the_audio_are_kept(self) -> None:
        run_ffmpeg(f"-f lavfi -i testsrc=s=320x180:r=10:d=1.5 -f lavfi -i sine=d=1.5 {X264} in.mp4")
        self.assertIn("cudafilters-download-model", self.run_program("reframe", "in.mp4", "out.mp4", env=make_environment()))
        self.assertEqual(get_video_fields("out.mp4", "width", "height"), (102, 180))
        self.assertEqual(count_frames("out.mp4"), 15)
        self.assertGreater(len(run_ffmpeg("-i out.mp4 -vn -f s16le -")), 2 * 44100)

    @requires_samples
    def test_an_installed_model_keeps_a_leaning_face_whole(self) -> None:
        os.makedirs("system/cudafilters")
        os.symlink(MODEL, f"system/cudafilters/{MODEL.name}")
        run_ffmpeg(f"-ss 4 -t 2 -i {SAMPLES}/faces/two_people.mp4 {X264} in.mp4")
        text = self.run_program("reframe", "in.mp4", "out.mp4", "min-face-size=40", env=make_environment())
        self.assertNotIn("cudafilters-download-model", text)
        frames = detect_faces("filesrc location=out.mp4 ! decodebin")
        self.assertEqual(len(frames), 24)
        for faces in frames:
            self.assertTrue(any(left > 20 and right < 224 for left, _, right, _, _ in faces), faces)

"""The model download, the model search, the anonymize recipe, and the detector against ONNX Runtime."""

import csv
import json
import os
import re
import shutil
import subprocess
import unittest
from pathlib import Path

from support import GST_LAUNCH, PIPELINES, TIMEOUT_SECONDS, X264, RecipeTest, count_frames, probe_file, run_ffmpeg
from test_pictures import add_rotation

DOWNLOAD = "../tools/cudafilters-download-model"  # Relative to PIPELINES
MODEL_NAME = "yunet_n_dynamic.onnx"
SAMPLES = Path(os.environ.get("CUDAFILTERS_SAMPLES", "")).absolute()
MODEL = SAMPLES / "models" / MODEL_NAME
requires_samples = unittest.skipUnless(os.environ.get("CUDAFILTERS_SAMPLES"), "CUDAFILTERS_SAMPLES is not set")


def make_environment() -> dict[str, str]:
    """Returns an environment whose user and system data directories are in the working directory."""
    return os.environ | {"XDG_DATA_HOME": os.path.abspath("user data"), "XDG_DATA_DIRS": os.path.abspath("system")}


def detect_faces(source: str, properties: str = "") -> list[list[list[float]]]:
    """Returns each frame's faces as left, top, right, bottom and score."""
    line = f"{source} ! cudafacedetect backend=cpu post-messages=true model-location={MODEL} {properties} ! fakesink"
    text = subprocess.check_output([GST_LAUNCH, "-m", *line.split()], text=True, timeout=TIMEOUT_SECONDS)
    frames = []
    for message in re.findall(r"cudafacedetect, timestamp.*", text.replace("\\", "")):
        regions = re.findall(r"x=\(int\)(\d+)\D+(\d+)\D+(\d+)\D+(\d+)\D+([\d.]+)", message)
        values = [[float(value) for value in region] for region in regions]
        frames.append([[x, y, x + width, y + height, score] for x, y, width, height, score in values])
    return frames


class ModelTest(RecipeTest):
    def test_download_rejects_a_wrong_or_missing_file(self) -> None:
        url = Path(os.environ["RANDOM_FACE_MODEL"]).as_uri()
        self.assertIn("SHA-256", self.run_program(DOWNLOAD, "--url", url, "--directory=models", status=1))
        self.assertIn("could not", self.run_program(DOWNLOAD, f"--url={url}.x", "--directory", "models", status=1))
        self.assertEqual(os.listdir("models"), [])

    @requires_samples
    def test_download_replaces_a_corrupt_model_where_the_element_finds_it(self) -> None:
        path = Path("user data/cudafilters", MODEL_NAME)
        path.parent.mkdir(parents=True)
        path.write_text("corrupt")
        self.run_program(DOWNLOAD, "--url", MODEL.as_uri(), env=make_environment())
        self.assertEqual(path.read_bytes(), MODEL.read_bytes())
        self.assertIn("already", self.run_program(DOWNLOAD, "--url", "file:///missing", env=make_environment()))
        run_ffmpeg(f"-f lavfi -i testsrc=s=64x64:d=0.1 {X264} in.mp4")
        self.run_program("anonymize", "in.mp4", "out.mp4", env=make_environment())

    def test_the_search_order_is_the_user_directory_then_the_system_directories(self) -> None:
        run_ffmpeg(f"-f lavfi -i testsrc=s=64x64:d=0.1 {X264} in.mp4")
        arguments = ("anonymize", "in.mp4", "out.mp4")
        self.assertIn("Run cudafilters-download-model", self.run_program(*arguments, status=1, env=make_environment()))
        self.assertFalse(Path("out.mp4").exists())
        os.makedirs("system/cudafilters")
        shutil.copy(os.environ["RANDOM_FACE_MODEL"], f"system/cudafilters/{MODEL_NAME}")
        self.run_program(*arguments, env=make_environment())
        os.makedirs("user data/cudafilters")
        Path("user data/cudafilters", MODEL_NAME).touch()
        self.assertIn("truncated", self.run_program(*arguments, status=1, env=make_environment()))

    @requires_samples
    @unittest.skipUnless(os.environ.get("ONNX_RUNTIME_PYTHON"), "ONNX_RUNTIME_PYTHON is not set")
    def test_faces_equal_those_of_onnx_runtime(self) -> None:
        # The element neither scales nor corrects frames of this size that are bright, smooth and coloured.
        filters = "framestep=50,scale=640:256,format=rgb24,lutrgb=r=150+0.4*val:g=0.7*val:b=0.5*val,format=bgr24"
        frames = run_ffmpeg(f"-t 25 -i {SAMPLES}/faces/two_people.mp4 -vsync 0 -vf {filters} -f rawvideo -")
        Path("frames.bgr").write_bytes(frames)
        script = PIPELINES.parent / "tests/recipes/onnx_runtime_faces.py"
        command = [os.environ["ONNX_RUNTIME_PYTHON"], str(script), str(MODEL), "640", "256"]
        expected = json.loads(subprocess.check_output(command, input=frames, timeout=TIMEOUT_SECONDS))
        actual = detect_faces("filesrc location=frames.bgr ! rawvideoparse format=bgr width=640 height=256")
        self.assertEqual(list(map(len, actual)), list(map(len, expected)))
        self.assertGreater(sum(map(len, expected)), 5)
        for faces, expected_faces in zip(actual, expected, strict=True):
            for face, expected_face in zip(faces, expected_faces, strict=True):
                for value, expected_value, tolerance in zip(face, expected_face, [1.01] * 4 + [1e-4], strict=True):
                    self.assertAlmostEqual(value, expected_value, delta=tolerance)


class AnonymizeTest(RecipeTest):
    def test_properties_reach_both_elements_and_metadata_is_removed(self) -> None:
        run_ffmpeg(f"-f lavfi -i color=white:s=64x64:r=10:d=1 {X264} -metadata title=Secret in.mp4")
        for threshold, is_covered in ((0, True), (1, False)):
            self.run_program("anonymize", "in.mp4", "out.mp4", f"threshold={threshold}", "method=fill")
            self.assertEqual(max(run_ffmpeg("-i out.mp4 -pix_fmt gray -f rawvideo -")) < 30, is_covered)
            self.assertEqual(count_frames("out.mp4"), 10)
        self.assertNotIn("Secret", json.dumps(probe_file("out.mp4")))

    @requires_samples
    def test_the_occluded_face_of_a_rotated_file_is_covered_in_every_frame(self) -> None:
        # In these frames, the detector loses the face behind a book.
        first, count = 470, 35
        filters = f"trim=start_frame={first}:end_frame={first + count},setpts=PTS-STARTPTS"
        filters += ",lutyuv=y=40+0.8*val,transpose=clock"  # Only the fill is black.
        run_ffmpeg(f"-i {SAMPLES}/faces/occlusion.mp4 {X264} -vf", filters, "stored.mp4")
        add_rotation("stored.mp4", 90, "in.mp4")
        self.run_program("anonymize", "in.mp4", "out.mp4", f"model-location={MODEL}", "method=fill")
        luma = run_ffmpeg("-i out.mp4 -pix_fmt gray -f rawvideo -")
        is_covered = luma.translate(bytes(code < 30 for code in range(256)))
        self.assertLess(sum(is_covered) / len(is_covered), 0.6)
        labels = list(csv.reader((SAMPLES / "faces/occlusion_boxes.csv").read_text().splitlines()))
        for index, label in enumerate(labels[first : first + count]):
            x, y, width, height = map(int, label)
            row_starts = ((index * 240 + row) * 320 + x for row in range(y, y + height))
            covered_count = sum(sum(is_covered[start : start + width]) for start in row_starts)
            self.assertGreater(covered_count / (width * height), 0.8, index)

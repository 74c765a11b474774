"""Usage: onnx_runtime_faces.py MODEL WIDTH HEIGHT <FRAMES

Prints the faces that ONNX Runtime finds in raw BGR frames, as JSON. A face is left, top, right, bottom and score.
"""

import json
import sys
from typing import Any

import numpy  # type: ignore[import-not-found]
import onnxruntime  # type: ignore[import-not-found]

THRESHOLD = 0.5
MAX_INTERSECTION_OVER_UNION = 0.3


def get_area(box: list[float]) -> float:
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)


def are_duplicates(a: list[float], b: list[float]) -> bool:
    intersection = get_area([*map(max, a[:2], b[:2]), *map(min, a[2:4], b[2:4])])
    return intersection > MAX_INTERSECTION_OVER_UNION * (get_area(a) + get_area(b) - intersection)


def detect_faces(session: Any, frame: Any) -> list[list[float]]:
    names = [output.name for output in session.get_outputs()]
    outputs = dict(zip(names, session.run(names, {"input": frame.transpose(2, 0, 1)[None]}), strict=True))
    candidates = []
    for stride in (8, 16, 32):
        scores = numpy.sqrt(outputs[f"cls_{stride}"] * outputs[f"obj_{stride}"]).ravel()
        for index in numpy.flatnonzero(scores >= THRESHOLD):
            box = outputs[f"bbox_{stride}"][0, index]
            center = (box[:2] + divmod(index, frame.shape[1] // stride)[::-1]) * stride
            radius = numpy.exp(box[2:]) * stride / 2
            candidates.append([float(value) for value in (*(center - radius), *(center + radius), scores[index])])
    faces: list[list[float]] = []
    for candidate in sorted(candidates, key=lambda face: -face[4]):
        if not any(are_duplicates(candidate, face) for face in faces):
            faces.append(candidate)
    return faces


def main() -> None:
    model_path, width, height = sys.argv[1:]
    session = onnxruntime.InferenceSession(model_path)
    frames = numpy.frombuffer(sys.stdin.buffer.read(), "uint8").reshape(-1, int(height), int(width), 3)
    print(json.dumps([detect_faces(session, frame.astype("float32")) for frame in frames]))


main()

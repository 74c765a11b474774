// Face detection in double precision, with an interpreter that runs the ONNX graph node by node.
#pragma once

#include "onnx/graph.h"
#include "ops/facedetect/facedetect.h"
#include "reference/color.h"

namespace cudafilters::reference {

// Returns the candidate of every anchor, in order. Does not set is_oversized.
std::vector<FaceDetect::Candidate> detect_face_candidates(const Picture& in, const onnx::Graph& graph,
                                                          const FaceDetect::Settings& settings);

}  // namespace cudafilters::reference

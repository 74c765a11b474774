#pragma once

#include "ops/facedetect/facedetect.h"

namespace cudafilters::facedetect {

// Applies non-maximum suppression to `candidates`, whose upright image has `upright_size`, and maps the
// remaining ones to the frame. Returns them in descending order of score.
std::vector<FaceDetect::Face> select_faces(std::span<const FaceDetect::Candidate> candidates,
                                           Size upright_size, Size frame_size,
                                           const FaceDetect::Settings& settings);

}  // namespace cudafilters::facedetect

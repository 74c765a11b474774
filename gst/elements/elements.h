#pragma once

#include "base/filter.h"

namespace cudafilters {

extern const ElementInfo kToneMapElement;
extern const ElementInfo kHistEqElement;
extern const ElementInfo kDenoiseElement;
extern const ElementInfo kBlurElement;
extern const ElementInfo kFaceDetectElement;
extern const ElementInfo kSaliencyElement;
extern const ElementInfo kBlendElement;

}  // namespace cudafilters

#pragma once

#include <span>

#include "ops/facedetect/network.h"

namespace cudafilters::facedetect {

// Puts each layer in the earliest stage that its sources allow, and assigns the tensor offsets. Tensors with
// disjoint lifetimes share memory. Each of `layers` must follow its sources.
Topology schedule_layers(std::span<const Layer> layers, std::span<const Term> heads);

}  // namespace cudafilters::facedetect

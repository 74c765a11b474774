#include "ops/facedetect/schedule.h"

#include <algorithm>

namespace cudafilters::facedetect {
namespace {

// The stage that writes a tensor, and the last one that reads it.
struct Lifetime {
  int first_stage = 0, last_stage = 0;
};

std::vector<Lifetime> get_lifetimes(std::span<const Layer> layers, std::span<const Term> heads) {
  std::vector<Lifetime> lifetimes(layers.size());
  for (size_t i = 0; i < layers.size(); ++i) {
    const std::span terms(layers[i].terms, layers[i].term_count);
    int& stage = lifetimes[i].first_stage;
    for (const Term& term : terms) {
      if (term.kind != Term::Kind::kStem) stage = max(stage, lifetimes[term.source].first_stage + 1);
    }
    for (const Term& term : terms) {
      if (term.kind != Term::Kind::kStem)
        lifetimes[term.source].last_stage = max(lifetimes[term.source].last_stage, stage);
    }
  }
  for (const Term& head : heads) lifetimes[head.source].last_stage = kMaxLayerCount;
  return lifetimes;
}

// Returns the lowest offset at which `size` values overlap no tensor of `live_layers`.
int find_free_offset(std::vector<Layer> live_layers, int size) {
  std::ranges::sort(live_layers, {}, &Layer::tensor_offset);
  int offset = 0;
  for (const Layer& layer : live_layers) {
    if (offset + size <= layer.tensor_offset) break;
    offset = layer.tensor_offset + layer.get_values_per_macroblock();
  }
  return offset;
}

}  // namespace

Topology schedule_layers(std::span<const Layer> layers, std::span<const Term> heads) {
  const std::vector<Lifetime> lifetimes = get_lifetimes(layers, heads);
  Topology topology{};
  std::vector<int> new_indices(layers.size(), -1);
  for (size_t scheduled_count = 0; scheduled_count < layers.size(); ++topology.stage_count) {
    for (size_t i = 0; i < layers.size(); ++i) {
      if (lifetimes[i].first_stage != topology.stage_count) continue;
      std::vector<Layer> live_layers;
      for (size_t other = 0; other < layers.size(); ++other) {
        if (new_indices[other] >= 0 && lifetimes[other].last_stage >= topology.stage_count)
          live_layers.push_back(topology.layers[new_indices[other]]);
      }
      new_indices[i] = static_cast<int>(scheduled_count++);
      Layer& layer = topology.layers[new_indices[i]] = layers[i];
      for (Term& term : std::span(layer.terms, layer.term_count)) {
        if (term.kind != Term::Kind::kStem) term.source = new_indices[term.source];
      }
      layer.tensor_offset = find_free_offset(live_layers, layer.get_values_per_macroblock());
      topology.workspace_values_per_macroblock = max(topology.workspace_values_per_macroblock,
                                                     layer.tensor_offset + layer.get_values_per_macroblock());
    }
    topology.stage_ends[topology.stage_count] = static_cast<int>(scheduled_count);
  }
  for (int i = 0; i < kHeadCount; ++i)
    topology.heads[i] = {heads[i].kind, new_indices[heads[i].source], heads[i].weight_offset};
  return topology;
}

}  // namespace cudafilters::facedetect

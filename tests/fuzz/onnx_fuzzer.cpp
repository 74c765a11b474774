// The libFuzzer target for the ONNX reader and the network importer. tools/fuzz builds and runs it.
#include <cstdlib>
#include <fstream>
#include <span>

#include "core/error.h"
#include "ops/facedetect/network.h"
#include "support/face_model.h"

namespace cudafilters::facedetect {
namespace {

void require(bool condition) {
  if (!condition) std::abort();
}

// Aborts unless `network` has the properties that keep the kernels within their buffers.
void check_invariants(const Network& network) {
  const Topology& topology = network.topology;
  const auto check_weights = [&](int offset, int channel_count, int tap_count) {
    require(offset % kMinChannelCount == 0 &&
            offset + channel_count * (1 + tap_count) <= std::ssize(network.weights));
  };
  for (int stage = 0, first = 0; stage < topology.stage_count; first = topology.stage_ends[stage++]) {
    for (const Layer& layer :
         std::span(topology.layers + first, topology.layers + topology.stage_ends[stage])) {
      require(layer.term_count >= 1 && layer.shift >= 1 && layer.shift <= kMacroblockShift);
      require(max(layer.input_channel_count, layer.output_channel_count) <= kMaxChannelCount);
      require(layer.tensor_offset + layer.get_values_per_macroblock() <=
              topology.workspace_values_per_macroblock);
      check_weights(layer.weight_offset, layer.output_channel_count, layer.input_channel_count);
      for (const Term& term : std::span(layer.terms, layer.term_count)) {
        const bool is_stem = term.kind == Term::Kind::kStem;
        check_weights(term.weight_offset, layer.input_channel_count, is_stem ? 27 : 9);
        require(is_stem ? layer.shift == 1 : term.source < first);
        require(is_stem || topology.layers[term.source].output_channel_count == layer.input_channel_count);
      }
    }
  }
  for (const Term& head : topology.heads) check_weights(head.weight_offset, kMinChannelCount, 9);
}

}  // namespace
}  // namespace cudafilters::facedetect

// NOLINTBEGIN(readability-identifier-naming, misc-use-internal-linkage): libFuzzer calls these

// Seeds the corpus, since random bytes are never a valid network.
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  using namespace cudafilters::test;
  std::ofstream("corpus/random.onnx") << serialize_graph(make_random_face_graph());
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace cudafilters;
  try {
    facedetect::check_invariants(facedetect::import_network({reinterpret_cast<const char*>(data), size}));
  } catch (const Error& error) {
    facedetect::require(*error.what() != '\0');
  }
  return 0;
}

// NOLINTEND(readability-identifier-naming, misc-use-internal-linkage)

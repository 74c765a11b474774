// A small network of YuNet's form with random weights, so that tests need no download.
#pragma once

#include "onnx/graph.h"

namespace cudafilters::test {

// The real model's path below CUDAFILTERS_SAMPLES.
constexpr const char* kFaceModelSample = "models/yunet_n_dynamic.onnx";

// Its channel counts cover every padded size. Its "faces" are arbitrary, and depend on the picture.
onnx::Graph make_random_face_graph(int seed = 0);

// Returns the bytes of an ONNX file.
std::string serialize_graph(const onnx::Graph& graph);

// Makes a random model the default one, by pointing XDG_DATA_HOME to a temporary directory. Construct it
// before gst_init(), since GLib reads that variable once.
class DefaultFaceModel {
 public:
  DefaultFaceModel();
  DefaultFaceModel(const DefaultFaceModel&) = delete;
  DefaultFaceModel& operator=(const DefaultFaceModel&) = delete;
  ~DefaultFaceModel();

 private:
  std::string data_directory_;
};

}  // namespace cudafilters::test

#include <gst/gst.h>
#include <gtest/gtest.h>

#include "support/face_model.h"

// Uses GoogleTest's runner, since gst-check's forks, which invalidates CUDA state, and cannot report a skip.
int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  const cudafilters::test::DefaultFaceModel face_model;
  gst_init(&argc, &argv);
  g_log_set_always_fatal(
      static_cast<GLogLevelFlags>(G_LOG_LEVEL_WARNING | G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_ERROR));
  return RUN_ALL_TESTS();
}

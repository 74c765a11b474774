// Conversions between Picture and GstBuffer, and access to the sample files in the directory
// CUDAFILTERS_SAMPLES.
#pragma once

#include <gst/video/video.h>

#include <string>

#include "base/handles.h"
#include "support/picture.h"

namespace cudafilters::test {

// Returns the entries of get_pixel_formats() that this version of GStreamer defines.
std::vector<PixelFormat> get_gstreamer_formats();

std::string make_caps_string(const Picture& picture, const std::string& extra_fields = "");
// Returns a buffer in GStreamer's default layout. Sample addresses come from GstVideoFormatInfo, not from
// PixelFormat.
Owned<GstBuffer> to_buffer(const Picture& picture);
Picture to_picture(GstBuffer* buffer, const GstCaps* caps);
inline Picture to_picture(GstSample* sample) {
  return to_picture(gst_sample_get_buffer(sample), gst_sample_get_caps(sample));
}

// Returns the text of an error or warning message, or an empty string if `message` is null.
std::string get_message_text(GstMessage* message);

// Runs `launch_line`, which must have an appsink named `out`, and calls callback(sample) for each frame until
// it returns false. Throws Error if the pipeline posts an error message.
void for_each_sample(const std::string& launch_line, const std::function<bool(GstSample*)>& callback,
                     GstContext* context = nullptr);

bool has_samples();
std::string get_sample_path(const std::string& name);
// Decodes the first frame of the sample file `name`. `format` must have the decoder's colour model.
Picture load_sample(const std::string& name, const std::string& format);

}  // namespace cudafilters::test

#define CF_REQUIRE_SAMPLES() \
  if (!::cudafilters::test::has_samples()) GTEST_SKIP() << "CUDAFILTERS_SAMPLES is not set"

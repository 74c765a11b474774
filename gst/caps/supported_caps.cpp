#include "caps/supported_caps.h"

#include <gst/video/video.h>

#include <algorithm>
#include <format>

#include "core/frame.h"
#include "memory/cuda_context.h"

namespace cudafilters {
namespace {

// Returns whether this version of libgstcuda can allocate `format`; it aborts on other formats. It exports no
// list, so these are the cases of the allocator's switch in gstcudamemory.cpp.
bool is_cuda_memory_format(const PixelFormat& format) {
  const auto is_one_of = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::contains(names, format.name);
  };
  return is_one_of({"I420", "YV12",       "NV12",       "NV21", "P010_10LE", "P016_LE", "I420_10LE",
                    "Y42B", "I422_10LE",  "I422_12LE",  "YUY2", "UYVY",      "Y444",    "Y444_16LE",
                    "RGB",  "BGR",        "RGBA",       "BGRA", "RGBx",      "BGRx",    "ARGB",
                    "ABGR", "RGB10A2_LE", "BGR10A2_LE", "RGBP", "BGRP",      "GBR",     "GBRA"}) ||
         (GST_CHECK_VERSION(1, 24, 0) && is_one_of({"P012_LE", "I420_12LE", "Y444_10LE", "Y444_12LE",
                                                    "GBR_10LE", "GBR_12LE", "GBR_16LE"})) ||
         (GST_CHECK_VERSION(1, 26, 0) && is_one_of({"VUYA"})) ||
         (GST_CHECK_VERSION(1, 28, 0) && is_one_of({"ARGB64"})) ||
         (GST_CHECK_VERSION(1, 29, 3) && is_one_of({"GRAY8", "GRAY16_LE"}));
}

// Until 1.28 libgstcuda allocates one chroma row too few for NV21 of odd height.
bool needs_even_height(const PixelFormat& format) {
  return !GST_CHECK_VERSION(1, 29, 3) && std::string_view(format.name) == "NV21";
}

std::string build_caps_string(bool is_cuda_memory) {
  std::string formats;
  std::string even_height_caps;
  const auto format_caps = [&](const std::string& format_field, int height_step) {
    return std::format(
        "video/x-raw{0},format={1},width=[1,{2}],height=[{3},{2},{3}],framerate=[0/1,2147483647/1]",
        is_cuda_memory ? "(memory:CUDAMemory)" : "", format_field, kMaxFrameSide, height_step);
  };
  for (const PixelFormat& format : get_pixel_formats()) {
    if (gst_video_format_from_string(format.name) == GST_VIDEO_FORMAT_UNKNOWN) continue;  // GBR_16LE on 1.22
    if (is_cuda_memory && needs_even_height(format)) {
      even_height_caps += ";" + format_caps(format.name, 2);
    } else if (!is_cuda_memory || is_cuda_memory_format(format)) {
      formats.append(formats.empty() ? "" : ",").append(format.name);
    }
  }
  return format_caps("{" + formats + "}", 1) + even_height_caps;
}

}  // namespace

Owned<GstCaps> get_supported_caps(bool with_cuda_memory) {
  const bool has_cuda_caps = with_cuda_memory && kHasCudaMemory;
  return Owned<GstCaps>(gst_caps_from_string(
      (has_cuda_caps ? build_caps_string(false) + ";" + build_caps_string(true) : build_caps_string(false))
          .c_str()));
}

std::string get_size_error_message(const GstCaps* caps) {
  int width = 0;
  int height = 0;
  for (guint i = 0; i < gst_caps_get_size(caps); ++i) {
    const GstStructure* structure = gst_caps_get_structure(caps, i);
    if (!gst_structure_get(structure, "width", G_TYPE_INT, &width, "height", G_TYPE_INT, &height, nullptr))
      return {};
    if (max(width, height) <= kMaxFrameSide) return {};
  }
  if (max(width, height) == 0) return {};
  return std::format("Frames of {}x{} are too large: the limit is {} pixels per dimension", width, height,
                     kMaxFrameSide);
}

}  // namespace cudafilters

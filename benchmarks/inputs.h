// The benchmarks' input pictures: sample files if CUDAFILTERS_SAMPLES is set, and synthetic patterns
// otherwise.
#pragma once

#include <map>

#include "reference/color.h"
#include "support/media.h"
#include "support/patterns.h"

namespace cudafilters::bench {

using test::Picture;

constexpr Size k480p{854, 480}, k1080p{1920, 1080}, k4K{3840, 2160}, k8K{7680, 4320};

enum class Content { kPhoto, kPatchPhoto, kDark, kFlat, kHdr, kThermal };

inline Picture load_source_picture(Content content, const char* format) {
  const bool is_hdr = content == Content::kHdr;
  const Colorimetry color = is_hdr ? test::get_hdr_colorimetry(format) : test::get_sdr_colorimetry(format);
  if (content == Content::kFlat)
    return Picture(format, 16, 16).fill_rgb(test::make_solid_pattern(test::make_gray(0.5)));
  if (content == Content::kThermal) {
    // Simulates a thermal camera, which uses a narrow part of the 16-bit range.
    const Picture photo = load_source_picture(Content::kPhoto, format);
    return Picture(format, photo.width(), photo.height()).fill_rgb([&](int x, int y) {
      return test::make_gray(0.78 + 0.014 * reference::get_pixel_rgb(photo, x, y)[0]);
    });
  }
  if (!test::has_samples())
    return Picture(format, 768, 512, color)
        .fill_rgb(test::make_textured_pattern(static_cast<int>(content), 0,
                                              content == Content::kDark ? 0.05 : 0.85));

  static std::map<Content, Picture> decoded_pictures;
  if (!decoded_pictures.contains(content)) {
    constexpr const char* kFiles[] = {"photos/kodim05.png", "photos/kodim23.png",
                                      "video/dark_lights_1080p.mov", "",
                                      "hdr/pq_hdr10plus_rooftop_1080p.mp4"};
    decoded_pictures.emplace(
        content, test::load_sample(kFiles[static_cast<int>(content)], is_hdr ? "P010_10LE"
                                                                      : content == Content::kDark ? "NV12"
                                                                                                  : "RGB"));
  }
  const Picture& source = decoded_pictures.at(content);
  if (source.format() == get_pixel_format(format)) return source;
  return Picture(format, source.width(), source.height(), color).fill_rgb([&](int x, int y) {
    return reference::get_pixel_rgb(source, x, y);
  });
}

// Returns a cached picture of `size`, tiled from mirrored copies of the source. `shift` is a horizontal
// offset in pixels, and must be even.
inline const Picture& get_input_picture(Content content, const char* format, Size size, int shift = 0) {
  static std::map<std::tuple<Content, std::string, int, int, int>, Picture> cache;
  const std::tuple key{content, std::string(format), size.width, size.height, shift};
  if (cache.contains(key)) return cache.at(key);
  static std::map<std::pair<Content, std::string>, Picture> source_pictures;
  if (!source_pictures.contains({content, format}))
    source_pictures.emplace(std::pair{content, format}, load_source_picture(content, format));
  Picture& source = source_pictures.at({content, format});
  Picture picture(format, size.width, size.height, source.color());
  const auto mirror_index = [](int index, int period) {
    return index / period % 2 == 0 ? index % period : period - 1 - index % period;
  };
  const FrameView source_view = source.view();
  const FrameView output_view = picture.view();
  for (int c = 0; c < output_view.format.components; ++c) {
    const int step = output_view.format.component[c].step;
    std::vector<int> offsets(output_view.get_column_count(c));
    for (int x = 0; x < output_view.get_column_count(c); ++x)
      offsets[x] = step * mirror_index(x + (shift >> output_view.format.get_shift_x(c)),
                                       source_view.get_column_count(c));
    for (int y = 0; y < output_view.get_row_count(c); ++y) {
      const uint8_t* row = source_view.get_address(c, 0, mirror_index(y, source_view.get_row_count(c)));
      uint8_t* sample = output_view.get_address(c, 0, y);
      for (const int offset : offsets) {
        sample[0] = row[offset];
        if (output_view.format.depth > 8) sample[1] = row[offset + 1];
        sample += step;
      }
    }
  }
  return cache.emplace(key, std::move(picture)).first->second;
}

inline Picture make_patch(Size size, const std::function<bool(int, int)>& is_in_mask) {
  Picture picture = get_input_picture(Content::kPatchPhoto, "RGBA", size);
  for (int y = 0; y < size.height; ++y) {
    for (int x = 0; x < size.width; ++x) picture.set_rounded_sample(3, x, y, is_in_mask(x, y) ? 255 : 0);
  }
  return picture;
}

inline std::string make_row_name(const std::string& operation_name, const char* format, Size size) {
  return operation_name + " " + format + " " + std::to_string(size.width) + "x" + std::to_string(size.height);
}

}  // namespace cudafilters::bench

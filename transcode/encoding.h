// The containers and encoders, as tables.
#pragma once

#include "options.h"

namespace transcode {

struct Container {
  const char* extension;
  const char* muxer;          // Null for a still
  const char* audio_encoder;  // For audio that the muxer does not accept
  bool has_subtitles;
};

struct VideoEncoder {
  const char* codec;
  const char* factory_name;
  const char* arguments;  // The rest of its description; {0} is the quantiser
  int worst_quantizer, best_quantizer;
  bool encodes_fields = false;

  std::string get_description(int quality) const;
};

// Both throw Error, naming what is available.
const Container& select_container(const std::string& output);
const VideoEncoder& select_video_encoder(const Container& container, const std::string& codec);

}  // namespace transcode

// The command line.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace transcode {

// ELEMENT.MEMBER=VALUE, where the member is a property or a pad.
struct Assignment {
  std::string element, member, value;
};

struct Options {
  std::string input;
  std::string output;  // Empty to send the frames to `sink`
  std::string filter = "identity";
  std::vector<Assignment> properties;
  std::vector<Assignment> extra_inputs;
  int width = 0, height = 0;  // 0 if not given
  std::string codec;          // Empty for the first that is installed and fits the container
  int quality = 75;
  std::string sink = "videoconvert ! autovideosink";
  std::string camera_caps;
  std::optional<int> counts_row;
  bool strip_metadata = false;
  int timeout_seconds = 30;

  bool has_size() const { return width > 0 || height > 0; }
};

// Also initialises GStreamer. Throws Error for an invalid command line.
Options parse_options(char** argv);

}  // namespace transcode

// Opens an input with decodebin, and reports its tracks once all of them have appeared.
#pragma once

#include <mutex>
#include <vector>

#include "gst_util.h"

namespace transcode {

bool is_pipe(const std::string& input);

class Decoder {
 public:
  struct Settings {
    std::string input;
    std::string camera_caps;  // For a camera and for "test"; may be empty
    bool needs_alpha;
    // Whether to expose a track that is not video with these caps, rather than decode it.
    std::function<bool(const GstCaps*)> should_copy;
    // Links the pads that it needs; the others are discarded. Runs on a streaming thread, and may throw.
    std::function<void(const std::vector<GstPad*>&)> link_tracks;
  };

  // Adds the elements to `pipeline`.
  Decoder(GstElement* pipeline, Settings settings);

  const std::string& get_input() const { return settings_.input; }
  bool contains(GstObject* object) const { return gst_object_has_as_ancestor(object, GST_OBJECT(bin_)); }

 private:
  GstElement* add_source();
  void handle_pad_added(GstPad* pad);
  void handle_no_more_pads();

  Settings settings_;
  GstElement* bin_;
  std::mutex mutex_;
  std::vector<GstPad*> pads_;
  std::vector<gulong> blocking_probes_;
  bool is_linked_ = false;
};

// Returns a name such as "a track of AC-3".
std::string describe_track(const GstCaps* caps);

}  // namespace transcode

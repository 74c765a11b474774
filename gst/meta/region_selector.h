// Selects the regions to process: fixed rectangles, and tracked detections with a matching label.
#pragma once

#include <set>

#include "meta/label_filter.h"
#include "meta/look_ahead_tracker.h"
#include "temporal/frame_time.h"

namespace cudafilters {

struct RegionSettings {
  enum class Shape { kRectangle, kEllipse };

  std::string regions;
  std::string roi_types;
  double roi_margin = 0.1;          // Margin on each side of a detection, as a fraction of its size
  Shape shape = Shape::kRectangle;  // Of detections
  uint64_t hold_time_ns = 3 * kSecond / 10;
  uint64_t look_ahead_ns = 0;
  const char* label_property_name = "roi-types";  // For warnings about `roi_types`

  // Whether `regions` or `roi_types` is set.
  bool has_selection() const;
};

class RegionSelector {
 public:
  struct Selection {
    std::vector<Rect> regions;
    std::vector<Size> corner_radii;  // One per region
    // Whether a visible region is fixed or detected. Salient regions count only if `roi_types` lists them.
    bool has_target = false;
  };

  explicit RegionSelector(GstElement* element) : element_(element) {}

  // Records the detectors that announce themselves upstream.
  void handle_event(GstEvent* event);
  // Appends a frame, `delta_ns` after the previous one, with the detections of `buffer`, which may be null.
  // Throws Error for a malformed `regions` or `roi_types`, and if a detector's result for a selected label
  // was lost.
  void push_frame(GstBuffer* buffer, const Rect& frame, uint64_t delta_ns, const RegionSettings& settings);
  // Makes the oldest pushed frame the current one. `settings` are those that it was pushed with.
  void advance(const RegionSettings& settings);

  // Returns the current frame's regions. If `should_extrapolate` is set, a track without a current detection
  // also covers its predicted position.
  Selection select_regions(const RegionSettings& settings, bool should_extrapolate) const;

 private:
  struct FrameSelection {
    std::vector<Rect> fixed_regions;
    bool has_label_filter = false;
  };

  void configure(const RegionSettings& settings, const Rect& frame);
  std::vector<Detection> read_selected_detections(GstBuffer* buffer);
  void warn_if_no_label_matches(std::span<const Detection> detections);

  GstElement* element_;
  std::string regions_text_, roi_types_text_;  // As last parsed
  Rect frame_{};
  std::vector<Rect> fixed_regions_;
  Rect fixed_regions_frame_{};  // Frame bounds when `regions` was parsed
  const char* label_property_name_ = "";
  LabelFilter label_filter_;
  std::set<GQuark> announced_labels_;
  bool may_warn_ = true;
  LookAheadTracker tracker_;
  std::deque<FrameSelection> pending_frames_;
  FrameSelection current_frame_;
};

}  // namespace cudafilters

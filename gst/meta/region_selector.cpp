#include "meta/region_selector.h"

#include <algorithm>
#include <iterator>

#include "meta/detection_marker.h"

namespace cudafilters {

bool RegionSettings::has_selection() const {
  return (regions + roi_types).find_first_not_of(" \t\r\n") != std::string::npos;
}

void RegionSelector::handle_event(GstEvent* event) {
  if (const std::optional<GQuark> label = parse_detector_event(event)) announced_labels_.insert(*label);
}

void RegionSelector::configure(const RegionSettings& settings, const Rect& frame) {
  if (settings.regions != regions_text_) {
    fixed_regions_ = parse_regions(settings.regions);
    fixed_regions_frame_ = frame;
    regions_text_ = settings.regions;
  }
  if (settings.roi_types != roi_types_text_) {
    label_filter_ = LabelFilter(settings.roi_types);
    roi_types_text_ = settings.roi_types;
    may_warn_ = true;
  }
  if (frame != frame_) tracker_.rescale(frame_, frame);
  frame_ = frame;
  label_property_name_ = settings.label_property_name;
}

std::vector<Detection> RegionSelector::read_selected_detections(GstBuffer* buffer) {
  for (const GQuark label : announced_labels_) {
    if (label_filter_.matches(label)) check_detection_marker(buffer, label, {frame_.width, frame_.height});
  }
  const std::vector<Detection> detections = get_detections(buffer);
  std::vector<Detection> selected;
  std::ranges::copy_if(detections, std::back_inserter(selected),
                       [&](const Detection& detection) { return label_filter_.matches(detection.label); });
  if (!selected.empty()) may_warn_ = false;
  if (may_warn_) warn_if_no_label_matches(detections);
  return selected;
}

void RegionSelector::push_frame(GstBuffer* buffer, const Rect& frame, uint64_t delta_ns,
                                const RegionSettings& settings) {
  configure(settings, frame);
  tracker_.push_frame(buffer != nullptr ? read_selected_detections(buffer) : std::vector<Detection>(),
                      delta_ns);
  FrameSelection& selection = pending_frames_.emplace_back();
  selection.has_label_filter = !label_filter_.is_empty();
  for (const Rect& area : fixed_regions_)
    selection.fixed_regions.push_back(rescale_rect(area, fixed_regions_frame_, frame_));
}

void RegionSelector::advance(const RegionSettings& settings) {
  tracker_.advance(settings.hold_time_ns, settings.look_ahead_ns);
  current_frame_ = std::move(pending_frames_.front());
  pending_frames_.pop_front();
}

void RegionSelector::warn_if_no_label_matches(std::span<const Detection> detections) {
  if (detections.empty()) return;
  std::set<GQuark> labels;
  std::string names;
  for (const Detection& detection : detections) {
    if (!labels.insert(detection.label).second) continue;
    names += names.empty() ? "" : ", ";
    names += detection.label != 0 ? g_quark_to_string(detection.label) : "(none)";
  }
  const Owned<gchar> valid_names(g_utf8_make_valid(names.c_str(), -1));
  GST_ELEMENT_WARNING(element_, STREAM, FAILED,
                      ("%s=%s matches none of the detected labels: %s", label_property_name_,
                       roi_types_text_.c_str(), valid_names.get()),
                      (nullptr));
  may_warn_ = false;
}

RegionSelector::Selection RegionSelector::select_regions(const RegionSettings& settings,
                                                         bool should_extrapolate) const {
  Selection selection;
  const auto add_region = [&](const Rect& area, Size corner_radii, bool is_target) {
    selection.regions.push_back(area);
    selection.corner_radii.push_back(corner_radii);
    selection.has_target |= is_target && !area.intersect(frame_).empty();
  };
  for (const Rect& area : current_frame_.fixed_regions) add_region(area, {}, true);
  for (const LookAheadTracker::Region& region : tracker_.get_regions()) {
    const auto get_margin = [&](int size) {
      return static_cast<int>(std::ceil(settings.roi_margin * size - 1e-9));
    };
    const Point margin{get_margin(region.estimated.width), get_margin(region.estimated.height)};
    const Rect& area = should_extrapolate ? region.enclosing : region.estimated;
    // An enclosing area keeps the ellipse's radii, so that it contains that ellipse at any position.
    const Size radii{region.estimated.width / 2 + margin.x, region.estimated.height / 2 + margin.y};
    add_region({area.x - margin.x, area.y - margin.y, area.width + 2 * margin.x, area.height + 2 * margin.y},
               settings.shape == RegionSettings::Shape::kEllipse ? radii : Size{},
               current_frame_.has_label_filter || region.label != g_quark_from_static_string(kSalientLabel));
  }
  return selection;
}

}  // namespace cudafilters

#include "base/secondary_sink_pad.h"

#include <gst/base/gstbasetransform.h>

#include <utility>

#include "base/element.h"
#include "base/errors.h"
#include "base/frame_clock.h"
#include "meta/crop_meta.h"

namespace cudafilters {
namespace {

using namespace std::chrono_literals;

// Allows several secondary buffers per main frame when a live input prevents blocking.
constexpr size_t kMaxQueueLength = 8;
// The queue, the current buffer, and the previous one, which SecondaryInput holds until the next frame.
constexpr guint kMaxHeldBufferCount = kMaxQueueLength + 2;
constexpr auto kLateLinkTimeout = 2s;
constexpr auto kPollInterval = 20ms;

SecondarySinkPad& get_owner(GstPad* pad) {
  return *static_cast<SecondarySinkPad*>(gst_pad_get_element_private(pad));
}

bool has_live_source(GstPad* pad) {
  const Owned<GstQuery> query(gst_query_new_latency());
  gboolean is_live = FALSE;
  if (gst_pad_peer_query(pad, query.get())) gst_query_parse_latency(query.get(), &is_live, nullptr, nullptr);
  return is_live;
}

std::optional<guint> get_group_id(GstPad* pad) {
  const Owned<GstEvent> event(gst_pad_get_sticky_event(pad, GST_EVENT_STREAM_START, 0));
  guint group_id = 0;
  return event && gst_event_parse_group_id(event.get(), &group_id) ? std::optional(group_id) : std::nullopt;
}

// A decodebin does not reach PAUSED until it has added its pads.
bool has_prerolling_sibling_bin(GstElement* element) {
  const Owned<GstObject> parent(gst_object_get_parent(GST_OBJECT(element)));
  if (!parent || !GST_IS_BIN(parent.get())) return false;
  return any_of<GstElement>(
      Owned<GstIterator>(gst_bin_iterate_elements(GST_BIN(parent.get()))), [](GstElement* sibling) {
        GstState state = GST_STATE_NULL;
        gst_element_get_state(sibling, &state, nullptr, 0);
        return GST_IS_BIN(sibling) && !GST_OBJECT_FLAG_IS_SET(sibling, GST_ELEMENT_FLAG_SINK) &&
               !gst_element_is_locked_state(sibling) && state < GST_STATE_PAUSED;
      });
}

}  // namespace

SecondarySinkPad::SecondarySinkPad(GstElement* element, const char* name)
    : element_(element),
      pad_(gst_pad_new_from_template(gst_element_get_pad_template(element, name), name)),
      pad_reference_(GST_PAD(gst_object_ref_sink(pad_))) {
  gst_pad_set_element_private(pad_, this);
  gst_pad_set_chain_function(pad_, [](GstPad* pad, GstObject* /*parent*/, GstBuffer* buffer) {
    return get_owner(pad).chain(Owned<GstBuffer>(buffer));
  });
  gst_pad_set_event_function(pad_, [](GstPad* pad, GstObject* /*parent*/, GstEvent* event) -> gboolean {
    return get_owner(pad).handle_event(Owned<GstEvent>(event));
  });
  gst_pad_set_query_function(pad_, [](GstPad* pad, GstObject* /*parent*/, GstQuery* query) -> gboolean {
    return handle_secondary_sink_query(get_owner(pad).element_, pad, query, kMaxHeldBufferCount);
  });
  gst_pad_set_unlink_function(pad_,
                              [](GstPad* pad, GstObject* /*parent*/) { get_owner(pad).handle_unlink(); });

  // This pad has no internal link to the source pad: a still image's EOS would end the video.
  gst_pad_set_iterate_internal_links_function(
      pad_, [](GstPad* /*pad*/, GstObject* /*parent*/) -> GstIterator* { return nullptr; });
  gst_pad_set_iterate_internal_links_function(
      GST_BASE_TRANSFORM_SRC_PAD(element), [](GstPad* /*pad*/, GstObject* parent) {
        GValue sink = G_VALUE_INIT;
        g_value_set_object(g_value_init(&sink, GST_TYPE_PAD), GST_BASE_TRANSFORM_SINK_PAD(parent));
        GstIterator* iterator = gst_iterator_new_single(GST_TYPE_PAD, &sink);
        g_value_unset(&sink);
        return iterator;
      });
  if (GST_PAD_TEMPLATE_PRESENCE(pad_->padtemplate) == GST_PAD_ALWAYS) add_to_element();
}

bool SecondarySinkPad::add_to_element() {
  if (is_added_.exchange(true)) return false;
  update_and_notify([&] { is_flushing_ = false; });
  return gst_element_add_pad(element_, pad_) != FALSE;
}

void SecondarySinkPad::remove_from_element() {
  // Deactivation takes the stream lock, so chain() must be unblocked first.
  update_and_notify([&] { is_flushing_ = true; });
  gst_pad_set_active(pad_, FALSE);
  gst_element_remove_pad(element_, pad_);
  handle_unlink();
  is_added_ = false;
}

bool SecondarySinkPad::wait_for_request() {
  const auto wait_start_time = std::chrono::steady_clock::now();
  while (!is_added_ && update_may_link_late(std::chrono::steady_clock::now() - wait_start_time)) {
    std::unique_lock lock(mutex_);
    if (is_stopped_ || is_main_flushing_) throw FlowException{GST_FLOW_FLUSHING};
    state_changed_.wait_for(lock, kPollInterval);
  }
  return is_added_;
}

void SecondarySinkPad::set_look_ahead_frame_count(size_t frame_count) {
  update_and_notify([&] { look_ahead_frame_count_ = frame_count; });
}

void SecondarySinkPad::start() {
  may_link_late_ = true;
  seeker_.reset();
  update_and_notify([&] {
    pending_seek_seqnum_.reset();
    seek_segment_.reset();
    sync_segment_.reset();
    main_running_time_ = gap_end_time_ = 0;
    segment_done_count_ = main_segment_done_count_ = 0;
    is_stopped_ = is_flushing_ = is_eos_ = is_main_flushing_ = is_main_eos_ = false;
  });
}

void SecondarySinkPad::stop() {
  update_and_notify([&] {
    is_stopped_ = true;
    queue_.clear();
    current_.reset();
    last_before_flush_.reset();
  });
}

void SecondarySinkPad::handle_main_event(GstEvent* event) {
  switch (GST_EVENT_TYPE(event)) {
    case GST_EVENT_FLUSH_START: return update_and_notify([&] { is_main_flushing_ = true; });
    case GST_EVENT_FLUSH_STOP:
      return update_and_notify([&] {
        is_main_flushing_ = is_main_eos_ = false;
        main_segment_done_count_ = 0;
        main_running_time_ = 0;
      });
    case GST_EVENT_SEGMENT_DONE: return update_and_notify([&] { ++main_segment_done_count_; });
    case GST_EVENT_SEGMENT: return handle_main_segment(event);
    case GST_EVENT_STREAM_START: return update_and_notify([&] { is_main_eos_ = false; });
    case GST_EVENT_EOS: return update_and_notify([&] { is_main_eos_ = true; });
    default: return;
  }
}

// Inputs that share a source, such as the branches of a tee, both receive the seek that the main pad
// forwards.
bool SecondarySinkPad::has_shared_source() const {
  const std::optional<guint> group_id = get_group_id(pad_);
  return group_id && group_id == get_group_id(GST_BASE_TRANSFORM_SINK_PAD(element_));
}

bool SecondarySinkPad::handle_seek_event(GstEvent* seek, const std::function<bool()>& send_upstream) {
  GstSeekFlags flags{};
  gst_event_parse_seek(seek, nullptr, nullptr, &flags, nullptr, nullptr, nullptr, nullptr);
  if ((flags & GST_SEEK_FLAG_INSTANT_RATE_CHANGE) != 0 || has_shared_source()) return send_upstream();
  std::optional<guint32> previous_seqnum;
  update_and_notify(
      [&] { previous_seqnum = std::exchange(pending_seek_seqnum_, gst_event_get_seqnum(seek)); });
  if (send_upstream()) return true;
  update_and_notify([&] { pending_seek_seqnum_ = previous_seqnum; });
  return false;
}

void SecondarySinkPad::handle_main_segment(GstEvent* event) {
  const GstSegment* segment = nullptr;
  gst_event_parse_segment(event, &segment);
  {
    const std::lock_guard lock(mutex_);
    if (!pending_seek_seqnum_ || segment->format != GST_FORMAT_TIME) return;
    // A segment with another seqnum may precede the seek's own.
    if (pending_seek_seqnum_ == gst_event_get_seqnum(event)) pending_seek_seqnum_.reset();
    seek_segment_ = *segment;
  }
  seeker_.seek_to_segment(*segment);
}

void SecondarySinkPad::handle_unlink() {
  update_and_notify([&] {
    ++unlink_count_;
    queue_.clear();
    current_.reset();
    last_before_flush_.reset();
    seek_segment_.reset();
    sync_segment_.reset();
    gap_end_time_ = 0;
    is_eos_ = false;
  });
}

GstClockTime SecondarySinkPad::to_running_time(GstClockTime pts) {
  const std::lock_guard lock(mutex_);
  return sync_segment_ ? get_synchronized_running_time(pts, segment_, *sync_segment_)
                       : get_clamped_running_time(pts, segment_);
}

GstFlowReturn SecondarySinkPad::chain(Owned<GstBuffer> buffer) {
  if (format_.descriptor.width == 0) return GST_FLOW_NOT_NEGOTIATED;
  GstClockTime start = 0;
  GstClockTime end = GST_CLOCK_TIME_NONE;
  if (segment_.format == GST_FORMAT_TIME && GST_BUFFER_PTS_IS_VALID(buffer.get())) {
    const GstClockTime pts = GST_BUFFER_PTS(buffer.get());
    const bool has_duration = GST_BUFFER_DURATION_IS_VALID(buffer.get());
    start = to_running_time(pts);
    if (has_duration) end = to_running_time(pts + GST_BUFFER_DURATION(buffer.get()));
    if (has_duration && end < start) std::swap(start, end);
  } else if (format_.info.fps_n > 0) {
    start =
        gst_util_uint64_scale_int(untimed_buffer_count_ * GST_SECOND, format_.info.fps_d, format_.info.fps_n);
    end = gst_util_uint64_scale_int(++untimed_buffer_count_ * GST_SECOND, format_.info.fps_d,
                                    format_.info.fps_n);
  } else {
    start = untimed_buffer_count_++ * GST_SECOND / 30;
  }

  StreamFormat cropped_format = format_;
  const Rect crop = get_crop_rect(buffer.get(), format_);
  cropped_format.descriptor.width = min(crop.width, kMaxFrameSide);
  cropped_format.descriptor.height = min(crop.height, kMaxFrameSide);

  std::unique_lock lock(mutex_);
  const uint64_t initial_unlink_count = unlink_count_;
  state_changed_.wait(lock, [&] {
    return queue_.size() < kMaxQueueLength + look_ahead_frame_count_ || is_stopped_ || is_flushing_ ||
           is_main_eos_;
  });
  if (is_stopped_ || is_flushing_) return GST_FLOW_FLUSHING;
  if (is_main_eos_) return GST_FLOW_EOS;
  if (unlink_count_ != initial_unlink_count) return GST_FLOW_OK;
  queue_.push_back({.buffer = std::shared_ptr<GstBuffer>(buffer.release(), Unref()),
                    .format = cropped_format,
                    .sequence_number = ++sequence_number_,
                    .start_time = start,
                    .end_time = end,
                    .segment_index = segment_done_count_});
  dequeue_current_buffer();
  state_changed_.notify_all();
  return GST_FLOW_OK;
}

bool SecondarySinkPad::handle_event(Owned<GstEvent> event) {
  switch (GST_EVENT_TYPE(event.get())) {
    case GST_EVENT_CAPS: {
      GstCaps* caps = nullptr;
      gst_event_parse_caps(event.get(), &caps);
      return catch_to_boolean(element_, [&] { format_ = StreamFormat(caps); });
    }
    case GST_EVENT_SEGMENT:
      gst_event_copy_segment(event.get(), &segment_);
      untimed_buffer_count_ = 0;
      break;
    case GST_EVENT_GAP: {
      GstClockTime start = 0;
      GstClockTime duration = 0;
      gst_event_parse_gap(event.get(), &start, &duration);
      if (segment_.format != GST_FORMAT_TIME) break;
      // GST_CLOCK_TIME_NONE compares greater than every valid time, so a gap without a duration never ends.
      const GstClockTime end =
          GST_CLOCK_TIME_IS_VALID(duration) ? to_running_time(start + duration) : GST_CLOCK_TIME_NONE;
      update_and_notify([&] { gap_end_time_ = end; });
      break;
    }
    case GST_EVENT_STREAM_START: update_and_notify([&] { is_eos_ = false; }); break;
    case GST_EVENT_SEGMENT_DONE: update_and_notify([&] { ++segment_done_count_; }); break;
    case GST_EVENT_EOS: update_and_notify([&] { is_eos_ = true; }); break;
    case GST_EVENT_FLUSH_START: update_and_notify([&] { is_flushing_ = true; }); break;
    case GST_EVENT_FLUSH_STOP:
      update_and_notify([&] {
        is_flushing_ = is_eos_ = false;
        gap_end_time_ = 0;
        segment_done_count_ = 0;
        sync_segment_ = seek_segment_;
        queue_.clear();
        if (current_) last_before_flush_ = std::exchange(current_, std::nullopt);
      });
      break;
    default: break;
  }
  return true;
}

void SecondarySinkPad::dequeue_current_buffer() {
  while (!queue_.empty() && queue_.front().start_time <= main_running_time_) {
    current_ = std::move(queue_.front());
    queue_.pop_front();
    last_before_flush_.reset();
  }
}

bool SecondarySinkPad::is_selection_final() const {
  return !queue_.empty() || is_eos_ || segment_done_count_ > main_segment_done_count_ ||
         gap_end_time_ > main_running_time_ ||
         // Demuxers may start a segment before the last frame of the previous one ends.
         (current_ && current_->segment_index >= main_segment_done_count_ &&
          GST_CLOCK_TIME_IS_VALID(current_->end_time) &&
          current_->end_time > main_running_time_ + GST_MSECOND);
}

bool SecondarySinkPad::is_buffer_late() const {
  if (!queue_.empty() || is_eos_) return false;
  if (!current_) return true;
  GstClockTime end_time = current_->end_time;
  const GstVideoInfo& info = current_->format.info;
  if (!GST_CLOCK_TIME_IS_VALID(end_time) && info.fps_n > 0)
    end_time = current_->start_time + gst_util_uint64_scale_int(GST_SECOND, info.fps_d, info.fps_n);
  return end_time <= main_running_time_ + GST_MSECOND;
}

// gst-launch links a decodebin only after it has exposed its pads.
bool SecondarySinkPad::update_may_link_late(std::chrono::steady_clock::duration elapsed_time) {
  may_link_late_ = may_link_late_ && elapsed_time < kLateLinkTimeout && has_prerolling_sibling_bin(element_);
  return may_link_late_;
}

bool SecondarySinkPad::should_wait_for_buffer(std::chrono::steady_clock::duration elapsed_time) {
  if (has_live_source(GST_BASE_TRANSFORM_SINK_PAD(element_))) return false;
  update_may_link_late(elapsed_time);
  return gst_pad_is_linked(pad_) ? !has_live_source(pad_) : may_link_late_;
}

std::optional<SecondarySinkPad::QueuedBuffer> SecondarySinkPad::select_buffer(GstClockTime running_time) {
  if (!wait_for_request()) return std::nullopt;
  const auto wait_start_time = std::chrono::steady_clock::now();
  std::unique_lock lock(mutex_);
  const auto is_ready = [&] {
    if (is_stopped_ || is_main_flushing_) throw FlowException{GST_FLOW_FLUSHING};
    main_running_time_ = running_time;
    dequeue_current_buffer();
    state_changed_.notify_all();
    return is_selection_final();
  };
  const auto call_unlocked = [&](const auto& function) {
    lock.unlock();
    const bool result = function();
    lock.lock();
    return result;
  };
  do {
    while (!is_ready() && call_unlocked([&] {
      return should_wait_for_buffer(std::chrono::steady_clock::now() - wait_start_time);
    })) {
      // No signal reports a change of link or liveness, so poll for them.
      state_changed_.wait_for(lock, kPollInterval, is_ready);
    }
  } while (is_eos_ && !current_ && queue_.empty() && call_unlocked([&] { return seeker_.seek_earlier(); }));

  const bool is_linked = call_unlocked([&] { return gst_pad_is_linked(pad_); });
  if (!is_linked) return std::nullopt;
  if (current_) return current_;
  if (queue_.empty()) return last_before_flush_;
  // In reverse playback, the first buffer to arrive is the input's last, which also applies after its end.
  return sync_segment_ && sync_segment_->rate < 0 ? std::optional(queue_.front()) : std::nullopt;
}

std::optional<SecondarySinkPad::QueuedBuffer> SecondarySinkPad::select_current_buffer(
    GstClockTime running_time, std::chrono::nanoseconds timeout) {
  std::optional<QueuedBuffer> selected = select_buffer(running_time);
  if (!gst_pad_is_linked(pad_)) return std::nullopt;
  std::unique_lock lock(mutex_);
  if (!is_selection_final())
    state_changed_.wait_for(lock, timeout,
                            [&] { return !is_buffer_late() || is_stopped_ || is_main_flushing_; });
  if (is_buffer_late() && segment_done_count_ <= main_segment_done_count_) return std::nullopt;
  return current_ ? current_ : selected;
}

}  // namespace cudafilters

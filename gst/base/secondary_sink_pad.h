// An additional sink pad whose buffers are queued, and selected by the main sink pad's running time.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <optional>

#include "base/secondary_seeker.h"
#include "caps/stream_format.h"

namespace cudafilters {

class SecondarySinkPad {
 public:
  struct QueuedBuffer {
    std::shared_ptr<GstBuffer> buffer;
    StreamFormat format;
    uint64_t sequence_number;           // Increments with each buffer
    GstClockTime start_time, end_time;  // Running times; end_time may be GST_CLOCK_TIME_NONE
    uint64_t segment_index;             // Number of segment-done events before this buffer
  };

  // Creates the pad from the pad template called `name`, and adds it to `element` unless it is a request pad.
  SecondarySinkPad(GstElement* element, const char* name);

  GstPad* get_gst_pad() const { return pad_; }
  // Returns false if the element already has the pad.
  bool add_to_element();
  void remove_from_element();
  // Any thread may call it.
  bool is_added() const { return is_added_; }
  // Returns is_added(). The first call after start() waits while a delayed link could still request the pad.
  bool wait_for_request();
  // Extends the queue by the frames that the main input is ahead of select_buffer().
  void set_look_ahead_frame_count(size_t frame_count);

  void start();
  // Unblocks both streaming threads and releases the queued buffers.
  void stop();
  // Updates the flush, segment and EOS state from an event on the main sink pad.
  void handle_main_event(GstEvent* event);
  // Calls `send_upstream` and returns its result. If it succeeds, this pad seeks when the new segment
  // arrives.
  bool handle_seek_event(GstEvent* seek, const std::function<bool()>& send_upstream);

  // Returns the latest buffer that starts at or before `running_time`. Unless an input is live, blocks until
  // no later buffer can qualify. Throws FlowException on a flush or after stop().
  std::optional<QueuedBuffer> select_buffer(GstClockTime running_time);
  // Like select_buffer(), but where that returns without blocking, this waits up to `timeout` for a buffer
  // that lasts until `running_time`, and returns nullopt without one.
  std::optional<QueuedBuffer> select_current_buffer(GstClockTime running_time,
                                                    std::chrono::nanoseconds timeout);

 private:
  GstFlowReturn chain(Owned<GstBuffer> buffer);
  bool handle_event(Owned<GstEvent> event);
  void handle_main_segment(GstEvent* event);
  void handle_unlink();
  bool has_shared_source() const;
  GstClockTime to_running_time(GstClockTime pts);
  void dequeue_current_buffer();
  // Returns whether no future buffer can replace current_ at main_running_time_.
  bool is_selection_final() const;
  // Returns whether current_ is missing or has ended, and its successor has not arrived.
  bool is_buffer_late() const;
  bool update_may_link_late(std::chrono::steady_clock::duration elapsed_time);
  bool should_wait_for_buffer(std::chrono::steady_clock::duration elapsed_time);

  // Calls `modify` with mutex_ held, and notifies both streaming threads.
  template <class Function>
  void update_and_notify(Function modify) {
    const std::lock_guard lock(mutex_);
    modify();
    state_changed_.notify_all();
  }

  GstElement* element_;
  GstPad* pad_;
  Owned<GstPad> pad_reference_;  // A request pad outlives its removal from the element
  std::atomic<bool> is_added_ = false;

  // Accessed only by this pad's streaming thread.
  StreamFormat format_;
  GstSegment segment_{};
  uint64_t sequence_number_ = 0;
  uint64_t untimed_buffer_count_ = 0;  // Buffers without a PTS in this segment

  // Accessed only by the main pad's streaming thread.
  bool may_link_late_ = true;
  SecondarySeeker seeker_{pad_};

  std::mutex mutex_;
  std::condition_variable state_changed_;
  std::deque<QueuedBuffer> queue_;
  size_t look_ahead_frame_count_ = 0;
  std::optional<QueuedBuffer> current_;
  std::optional<QueuedBuffer> last_before_flush_;  // Fallback if no buffer follows a seek
  GstClockTime main_running_time_ = 0;             // Of the main pad's current frame
  GstClockTime gap_end_time_ = 0;
  uint64_t unlink_count_ = 0;
  // Segment-done events since each pad's last flush. Inputs that share a source both receive them.
  uint64_t segment_done_count_ = 0, main_segment_done_count_ = 0;
  std::optional<guint32> pending_seek_seqnum_;  // Set until the resulting segment arrives
  std::optional<GstSegment> seek_segment_;      // The main segment of seeker_'s last seek
  std::optional<GstSegment> sync_segment_;      // seek_segment_, once this pad has flushed
  bool is_stopped_ = true;
  bool is_flushing_ = false, is_eos_ = false;
  bool is_main_flushing_ = false, is_main_eos_ = false;
};

}  // namespace cudafilters

// The interface between the base class and an element's implementation.
#pragma once

#include <any>
#include <list>
#include <mutex>
#include <span>

#include "base/device.h"
#include "base/properties.h"
#include "base/secondary_input.h"
#include "caps/stream_format.h"
#include "core/rect_math.h"
#include "temporal/frame_time.h"

namespace cudafilters {

// The maximum of a `look-ahead` property.
constexpr uint64_t kMaxLookAheadNs = 10 * kSecond;

struct Frame {
  GstBuffer* buffer;  // The input
  const StreamFormat &in, &out;
  FrameTime time;
  GstClockTime running_time, stream_time;
  // During process(), if the access region has a strip_halo: the strip that the views hold with its halo, or
  // null for the whole frame.
  const Strip* strip = nullptr;
};

// For each input buffer, the streaming thread calls:
//
// 1. On arrival, latch_settings() and read_metas(), and with a look-ahead analyze().
// 2. When the look-ahead has arrived too, or the queue is drained or flushed, dequeue_frame().
// 3. Unless a flush or QoS drops the buffer, begin_frame(), process() if the access region is not empty, and
//    finish_frame().
//
// read_metas(), analyze(), the calls of step 3, start(), recreate_operation() and parse_input_caps() may
// throw Error, which becomes an element error.
class Filter {
 public:
  explicit Filter(GstElement* element) : element_(element) {}
  Filter(const Filter&) = delete;
  Filter& operator=(const Filter&) = delete;
  virtual ~Filter() = default;

  // Any thread may call these.
  virtual void set_property(const Property& property, const GValue* value) = 0;
  virtual void get_property(const Property& property, GValue* value) const = 0;

  // The device's CUDA context is current during these calls.
  virtual void start(const Device& device) = 0;
  virtual void recreate_operation(Executor& executor) = 0;
  virtual void stop() = 0;

  // Appends to `caps`, in order of preference, the structures that the opposite pad supports when the pad of
  // `direction` has `structure`.
  virtual void transform_caps(GstPadDirection /*direction*/, const GstStructure* structure,
                              GstCaps* caps) const {
    gst_caps_append_structure(caps, gst_structure_copy(structure));
  }
  // Fixates the fields of `out` that transform_caps() left unfixed. Its format is already fixed.
  virtual void fixate_caps(const GstStructure* /*in*/, GstStructure* /*out*/) const {}
  virtual StreamFormat parse_input_caps(const GstCaps* caps) const { return StreamFormat(caps); }

  // Receives each serialized event of the main sink pad on arrival, in order with read_metas().
  virtual void handle_sink_event(GstEvent* /*event*/) {}
  // Returns the time for which frames are queued. It must be constant from start() to stop(). Any thread may
  // call it.
  virtual uint64_t get_look_ahead_ns() const { return 0; }

  // Copies the properties, so that all calls for one frame see the same values.
  virtual void latch_settings() = 0;
  // These keep the latched settings with a queued frame.
  virtual std::any save_settings() const = 0;
  virtual void restore_settings(const std::any& settings) = 0;
  // `delta_ns` is the time since the previous call.
  virtual void read_metas(GstBuffer* /*buffer*/, const StreamFormat& /*format*/, uint64_t /*delta_ns*/) {}
  // Returns whether analyze() needs the pixels of the frames that enter the look-ahead queue.
  virtual bool needs_analysis() const { return false; }
  // `in` is in device memory until the call returns, so the call must synchronize with the work that reads
  // it.
  virtual void analyze(const FrameView& /*in*/, FrameTime /*time*/) {}
  // Makes the oldest frame that read_metas() has accepted the current one. Its settings are latched.
  virtual void dequeue_frame() {}
  // Returns the planes and the rectangle that process() will access.
  virtual AccessRegion begin_frame(const Frame& frame) = 0;
  // Enqueues the operation. `in` and `out` are in device memory, and may alias if the access region allows
  // it.
  virtual void process(const FrameView& in, const FrameView& out, const Frame& frame) = 0;
  // If adds_metas() is true, `out` is writable and the operation has completed.
  virtual void finish_frame(GstBuffer* /*out*/, const Frame& /*frame*/) {}
  virtual bool adds_metas() const { return false; }
  // Returns the rectangle of the input that the processed output covers. The base class maps the metas
  // through it, including those that finish_frame() adds.
  virtual Window get_output_window(const Frame& frame) const {
    return Window::from_rect(frame.in.descriptor.get_bounds());
  }
  // Returns whether binary tags, such as a cover image, must be removed since they could show redacted
  // content.
  virtual bool is_redacting() const { return false; }

  std::list<SecondaryInput>& get_secondary_inputs() { return secondary_inputs_; }
  // Unblocks the streaming threads that wait in a secondary sink pad.
  void unlock() {
    for (SecondaryInput& input : secondary_inputs_) input.get_pad().stop();
  }

 protected:
  GstElement* get_element() const { return element_; }
  // Adds the sink pad `pad_name`, which ElementInfo::secondary_pad_names or request_pad_names must list. Call
  // it during construction. The base class starts, stops and unmaps the input, and forwards events and seeks
  // to it.
  SecondaryInput& add_secondary_input(const char* pad_name) {
    return secondary_inputs_.emplace_back(element_, pad_name);
  }

 private:
  GstElement* element_;
  std::list<SecondaryInput> secondary_inputs_;
};

// A filter that owns one Operation and its settings. SettingsType may extend Operation::Settings.
template <class Operation, class SettingsType = Operation::Settings>
class OperationFilter : public Filter {
 public:
  using Filter::Filter;
  using Settings = SettingsType;

  void set_property(const Property& property, const GValue* value) final {
    const std::lock_guard lock(mutex_);
    property.set(&latest_settings_, value);
  }
  void get_property(const Property& property, GValue* value) const final {
    const std::lock_guard lock(mutex_);
    property.get(&latest_settings_, value);
  }

  void start(const Device& device) override { recreate_operation(device.get_executor()); }
  void recreate_operation(Executor& executor) final { operation_ = create<Operation>(executor); }
  void stop() override { operation_.reset(); }

  void latch_settings() final { frame_settings_ = get_latest_settings(); }
  std::any save_settings() const final { return frame_settings_; }
  void restore_settings(const std::any& settings) final {
    frame_settings_ = *std::any_cast<Settings>(&settings);
  }
  AccessRegion begin_frame(const Frame& frame) final { return get_access_region(frame, frame_settings_); }

 protected:
  // Returns the current property values. Any thread may call it.
  Settings get_latest_settings() const {
    const std::lock_guard lock(mutex_);
    return latest_settings_;
  }
  // Returns the values latched for the current frame. Only the streaming thread may call it.
  const Settings& get_settings() const { return frame_settings_; }
  Operation& get_operation() const { return *operation_; }

 private:
  // Implements begin_frame(). Changes to `settings` apply to this frame only.
  virtual AccessRegion get_access_region(const Frame& frame, Settings& settings) = 0;

  mutable std::mutex mutex_;  // Guards latest_settings_
  Settings latest_settings_, frame_settings_;
  std::unique_ptr<Operation> operation_;
};

struct ElementInfo {
  const char* name;
  const char* type_name;
  const char* long_name;
  const char* description;
  std::vector<Property> (*build_properties)();
  std::unique_ptr<Filter> (*create_filter)(GstElement* element);
  // NOLINTNEXTLINE(readability-redundant-member-init): lets designated initialisers omit the field
  std::span<const char* const> secondary_pad_names{};
  // NOLINTNEXTLINE(readability-redundant-member-init): as above
  std::span<const char* const> request_pad_names{};
};

template <class FilterType>
std::unique_ptr<Filter> create_filter(GstElement* element) {
  return std::make_unique<FilterType>(element);
}

}  // namespace cudafilters

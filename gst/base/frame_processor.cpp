#include "base/frame_processor.h"

#include <utility>

#include "core/error.h"
#include "memory/pools.h"
#include "meta/crop_meta.h"
#include "meta/meta_transform.h"

namespace cudafilters {
namespace {

std::string copy_element_name(GstElement* element) {
  const Owned<gchar> name(gst_element_get_name(element));
  return name ? name.get() : G_OBJECT_TYPE_NAME(element);
}

}  // namespace

FrameProcessor::FrameProcessor(GstElement* element, Filter& filter, const DeviceSettings& settings,
                               CudaContextProvider& context_provider)
    : element_(element),
      element_name_(copy_element_name(element)),
      filter_(filter),
      device_(element, settings, context_provider) {
  const CudaContext::Scope scope = device_.make_context_current();
  filter_.start(device_);
  for (SecondaryInput& input : filter_.get_secondary_inputs()) input.start(device_);
  transfers_.emplace(element, device_);
}

FrameProcessor::~FrameProcessor() {
  const CudaContext::Scope scope = device_.make_context_current();
  try {
    wait_for_pending_frame();
  } catch (const Error& error) {
    GST_WARNING_OBJECT(element_, "%s", error.what());
  }
  transfers_.reset();
  for (SecondaryInput& input : filter_.get_secondary_inputs()) input.stop();
  filter_.stop();
}

void FrameProcessor::set_caps(const GstCaps* in, const GstCaps* out) {
  const FrameView previous = in_format_.descriptor;
  in_format_ = filter_.parse_input_caps(in);
  out_format_ = StreamFormat(out);
  const FrameView& current = in_format_.descriptor;
  if (previous.get_bounds() != current.get_bounds() || previous.color != current.color ||
      previous.format.depth != current.format.depth) {
    processed_clock_.reset();
    is_analysis_stale_ = true;
  }
}

void FrameProcessor::read_allocation_query(GstQuery* query) {
  is_video_meta_supported_downstream_ =
      gst_query_find_allocation_meta(query, GST_VIDEO_META_API_TYPE, nullptr);
  downstream_min_buffer_count_ = get_min_buffer_count(query);
}

guint FrameProcessor::get_held_buffer_count() const {
  // On the GPU, the input stays referenced until its asynchronous work has finished.
  return (has_equal_layouts() ? downstream_min_buffer_count_ : 0) + (device_.get_cuda_context() ? 1 : 0);
}

void FrameProcessor::reset_history() {
  processed_clock_.reset();
  input_clock_.reset();
}

FrameTime FrameProcessor::read_metas(GstBuffer* in, const GstSegment& segment) {
  filter_.latch_settings();
  const FrameTime time = input_clock_.advance(in, segment, in_format_.info);
  filter_.read_metas(in, in_format_, time.delta_ns);
  return time;
}

void FrameProcessor::analyze_frame(GstBuffer* in, FrameTime time) {
  if (!filter_.needs_analysis()) return;
  wait_for_pending_frame();
  recover_from_failure();
  time.reset_history |= std::exchange(is_analysis_stale_, false);
  const CudaContext::Scope scope = device_.make_context_current();
  const MappedFrame mapped(in, in_format_, GST_MAP_READ, device_);
  AccessRegion region = AccessRegion::make_whole(mapped.get_view(), true);
  region.writes = false;
  try {
    transfers_->process_on_device(mapped, mapped, region,
                                  [&](const FrameView& source, const FrameView& /*destination*/,
                                      const Strip* /*strip*/) { filter_.analyze(source, time); });
  } catch (...) {
    has_failed_ = true;
    device_.get_executor().synchronize();
    throw;
  }
}

void FrameProcessor::recover_from_failure() {
  if (!has_failed_) return;
  const CudaContext::Scope scope = device_.make_context_current();
  filter_.recreate_operation(device_.get_executor());
  has_failed_ = false;
}

GstBuffer* FrameProcessor::prepare_output_buffer(GstBuffer* in, const GstSegment& segment) {
  wait_for_pending_frame();
  recover_from_failure();
  FrameTime time = processed_clock_.advance(in, segment, in_format_.info);
  time.reset_history |= std::exchange(is_history_stale_, true);
  frame_.emplace(Frame{.buffer = in,
                       .in = in_format_,
                       .out = out_format_,
                       .time = time,
                       .running_time = processed_clock_.get_running_time(),
                       .stream_time = get_stream_time(in, segment)});
  access_region_ = filter_.begin_frame(*frame_);
  const bool is_modified = access_region_.writes && !access_region_.empty();
  is_input_reused_ =
      can_reuse_input_buffer(in) && (!is_modified || (access_region_.in_place && can_transform_in_place(in)));
  if (!is_input_reused_) return nullptr;
  return filter_.adds_metas() && !gst_buffer_is_writable(in) ? gst_buffer_copy(in) : in;
}

void FrameProcessor::transform_buffer(GstBuffer* in, GstBuffer* out) {
  {
    const CudaContext::Scope scope = device_.make_context_current();
    const CudaContext* cuda_context = device_.get_cuda_context().get();
    Executor& executor = device_.get_executor();
    const bool is_in_place = is_input_reused_ && access_region_.writes && !access_region_.empty();
    std::optional<MappedFrame> mapped_in;
    std::optional<MappedFrame> mapped_out;
    try {
      const bool is_on_output_stream =
          cuda_context != nullptr && cuda_context->use_buffer_stream(out, executor);
      mapped_in.emplace(in, in_format_, is_in_place ? GST_MAP_READWRITE : GST_MAP_READ, device_);
      if (!is_input_reused_) mapped_out.emplace(out, out_format_, GST_MAP_WRITE, device_);
      transfers_->process_on_device(*mapped_in, mapped_out ? *mapped_out : *mapped_in, access_region_,
                                    [&](const FrameView& source, FrameView destination, const Strip* strip) {
                                      destination.color = out_format_.descriptor.color;
                                      Frame frame = *frame_;
                                      frame.strip = strip;
                                      filter_.process(source, destination, frame);
                                      is_history_stale_ = false;
                                    });
      // Mapping CUDAMemory for writing flags it, so that its consumers synchronize with its stream.
      const bool is_asynchronous = is_on_output_stream && !filter_.adds_metas();
      is_asynchronous ? executor.record_completion_event() : executor.synchronize();
      has_pending_frame_ = is_asynchronous;
    } catch (...) {
      has_failed_ = true;
      executor.synchronize();  // Enqueued work must not access the frames after they are unmapped.
      throw;
    }
    if (has_pending_frame_ && !is_input_reused_ && mapped_in->get_location() != MemoryLocation::kPageable)
      pending_input_buffer_.reset(gst_buffer_ref(in));
    if (cuda_context != nullptr) cuda_context->mark_needs_context_sync(out);
    GST_TRACE_OBJECT(element_, has_pending_frame_ ? "recorded a completion event" : "synchronized");
  }
  for (SecondaryInput& input : filter_.get_secondary_inputs()) input.unmap();
  if (out != in) copy_analytics_metas(in, out, in_format_.descriptor.get_bounds());
  filter_.finish_frame(out, *frame_);
  if (!is_input_reused_) transform_metas(in, out);
}

void FrameProcessor::transform_metas(GstBuffer* in, GstBuffer* out) const {
  const Rect bounds = out_format_.descriptor.get_bounds();
  const FrameMapping mapping{filter_.get_output_window(*frame_), {bounds.width, bounds.height}};
  transform_crop_meta(in, in_format_, mapping, out);
  if (bounds != in_format_.descriptor.get_bounds() || mapping.window != Window::from_rect(bounds))
    transform_positional_metas(out, mapping);
}

void FrameProcessor::wait_for_pending_frame() {
  if (!std::exchange(has_pending_frame_, false)) return;
  const Owned<GstBuffer> input = std::move(pending_input_buffer_);
  const CudaContext::Scope scope = device_.make_context_current();
  device_.get_executor().synchronize();
}

bool FrameProcessor::has_equal_layouts() const {
  const FrameView& in = in_format_.descriptor;
  const FrameView& out = out_format_.descriptor;
  return in_format_.is_cuda_memory == out_format_.is_cuda_memory && !in.get_bounds().empty() &&
         in.get_bounds() == out.get_bounds() && in.format == out.format;
}

bool FrameProcessor::can_reuse_input_buffer(GstBuffer* in) const {
  if (!has_equal_layouts() || !is_crop_within_frame(in, in_format_)) return false;
  return out_format_.is_cuda_memory || is_video_meta_supported_downstream_ ||
         in_format_.has_default_layout(in);
}

bool FrameProcessor::can_transform_in_place(GstBuffer* in) const {
  if (!gst_buffer_is_writable(in) || !gst_buffer_is_all_memory_writable(in)) return false;
  for (guint i = 0; i < gst_buffer_n_memory(in); ++i) {
    if (GST_MEMORY_IS_READONLY(gst_buffer_peek_memory(in, i))) return false;
  }
  const CudaContext* cuda_context = device_.get_cuda_context().get();
  if (cuda_context == nullptr) return true;
  if (cuda_context->is_same_context_memory(in)) return cuda_context->is_safe_to_overwrite(in);
  if (in_format_.is_cuda_memory) return false;
  // Downloading a whole frame to the pinned pool is faster than downloading it to pageable memory.
  const CudaContext::Scope scope = device_.make_context_current();
  return access_region_.roi != in_format_.descriptor.get_bounds() ||
         MappedFrame(in, in_format_, GST_MAP_READ, device_).get_location() == MemoryLocation::kPinned;
}

}  // namespace cudafilters

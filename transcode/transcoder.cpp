#include "transcoder.h"

#include <ctime>
#include <future>
#include <thread>

#include "filter.h"
#include "tracks.h"
#include "video_input.h"
#include "video_output.h"

namespace transcode {
namespace {

constexpr int kTicksPerSecond = 20;
// After a signal, the encoder gets this long to drain. Then its frames are discarded.
constexpr gint64 kDrainTimeoutUs = 400'000;
constexpr std::chrono::milliseconds kShutdownTimeout{200};

bool is_raw_video(GstPad* pad) { return get_media_type(get_caps(pad).get()) == "video/x-raw"; }

}  // namespace

Transcoder::Transcoder(const Options& options, const std::string& output_path) : options_(options) {
  // Reports mistakes in the filter before the input is opened.
  gst_bin_remove(GST_BIN(pipeline_), add_filter(pipeline_, options));
  // Every output passes a cudatonemap, and decodebin reads Dolby Vision only once one has been created.
  gst_bin_remove(GST_BIN(pipeline_), add_element(pipeline_, "cudatonemap"));

  if (options.output.empty()) {
    sink_ = add_sink(pipeline_, options);
  } else {
    container_ = &select_container(options.output);
    encoder_ = &select_video_encoder(*container_, options.codec);
    sink_ = add_element(pipeline_, "filesink");
    g_object_set(sink_, "location", output_path.c_str(), "async", FALSE, nullptr);
  }
  if (container_ != nullptr && container_->muxer != nullptr) {
    if (options.width % 2 != 0 || options.height % 2 != 0) throw Error("--size must be even for 4:2:0 video");
    muxer_ = add_element(pipeline_, container_->muxer);
    gst_element_link(muxer_, sink_);
  }
  const auto should_copy = [this](const GstCaps* caps) {
    return muxer_ == nullptr || can_copy_track(caps, *container_, options_);
  };
  decoders_.emplace_back(pipeline_,
                         Decoder::Settings{.input = options.input,
                                           .camera_caps = options.camera_caps,
                                           .needs_alpha = muxer_ == nullptr,
                                           .should_copy = should_copy,
                                           .link_tracks = std::bind_front(&Transcoder::link_tracks, this)});
}

void Transcoder::link_tracks(const std::vector<GstPad*>& pads) {
  const std::lock_guard lock(mutex_);
  if (std::ranges::none_of(pads, is_raw_video)) throw Error("there is no video track");
  for (GstPad* pad : pads) {
    const Owned<GstCaps> caps = get_caps(pad);
    if (is_raw_video(pad)) {
      // Regions of the first track say nothing about another.
      if (video_track_count_ == 0 || (muxer_ != nullptr && !options_.strip_metadata)) {
        link_video(pad);
      } else {
        print_notice("Left out: every video track but the first");
      }
    } else if (GstPad* converted = muxer_ ? append_track_converter(pipeline_, pad, *container_) : nullptr) {
      link_to_muxer(converted, get_media_type(caps.get()).starts_with("audio/") ? "audio_%u" : "subtitle_%u",
                    nullptr);
    } else if (container_ != nullptr) {
      print_notice(std::format("Left out: {}, which {} files cannot hold", describe_track(caps.get()),
                               container_->extension));
    }
    if (gst_pad_is_linked(pad)) filter_tags(pad, options_);
  }
  start_new_elements(pipeline_);
}

void Transcoder::link_video(GstPad* track) {
  const GstVideoInfo info = get_video_info(track);
  video_format_ = std::format("{}x{} {}", info.width, info.height, GST_VIDEO_INFO_NAME(&info));
  GstElement* filter = add_filter(pipeline_, options_);
  GstPad* filtered =
      append_element(append_video_input(pipeline_, track, {.counts_row = options_.counts_row}), filter);
  for (const Assignment& input : options_.extra_inputs)
    link_extra_input(input.value, get_pad(filter, get_extra_pad_name(input).c_str()));
  if (video_track_count_++ == 0) progress_.watch_pad(filtered);

  GstElement* consumer =
      encoder_ != nullptr ? add_bin(pipeline_, encoder_->get_description(options_.quality)) : sink_;
  link_video_output(pipeline_, filtered, consumer, encoder_, info, options_);
  // On a sink pad the probe holds the stream lock, so the EOS that ends a still follows its frame.
  add_probe(muxer_ != nullptr ? get_pad(consumer, "src") : get_pad(sink_, "sink"), GST_PAD_PROBE_TYPE_BUFFER,
            [this](GstPadProbeInfo*) {
              return written_frame_count_++ > 0 && is_still() ? GST_PAD_PROBE_DROP : GST_PAD_PROBE_OK;
            });
  if (muxer_ != nullptr) {
    fill_missing_timestamps(get_pad(consumer, "src"), info);
    return link_to_muxer(get_pad(consumer, "src"), "video_%u", GST_PAD_PEER(filtered));
  }
  if (encoder_ != nullptr) gst_element_link(consumer, sink_);
  branches_.push_back({GST_PAD_PEER(filtered), get_pad(sink_, "sink")});
}

void Transcoder::link_extra_input(const std::string& input, GstPad* sink) {
  // Linked at once, so that the filter waits for the input's first frame.
  GstElement* queue = add_bin(pipeline_, kFrameQueue);
  link_pads(get_pad(queue, "src"), sink);
  filter_tags(get_pad(queue, "src"), options_);
  const auto link_first_video = [this, queue](const std::vector<GstPad*>& pads) {
    const std::lock_guard lock(mutex_);
    const auto video = std::ranges::find_if(pads, is_raw_video);
    if (video == pads.end()) throw Error("there is no video track");
    append_element(append_video_input(pipeline_, *video, {.counts_row = {}, .needs_alpha = true}), queue);
    start_new_elements(pipeline_);
  };
  decoders_.emplace_back(pipeline_, Decoder::Settings{.input = input,
                                                      .camera_caps = "",
                                                      .needs_alpha = true,
                                                      .should_copy = [](const GstCaps*) { return true; },
                                                      .link_tracks = link_first_video});
}

void Transcoder::link_to_muxer(GstPad* source, const char* pad_template, GstPad* video_input) {
  // Unbounded, or the demuxer could block on one track while the muxer waits for another.
  GstElement* queue = add_bin(pipeline_, "queue max-size-buffers=0 max-size-bytes=0 max-size-time=0");
  GstPad* queued = append_element(source, queue);
  link_pads(queued, Owned<GstPad>(gst_element_request_pad_simple(muxer_, pad_template)).get());
  branches_.push_back({video_input, get_pad(queue, "sink")});
  add_probe(queued, GST_PAD_PROBE_TYPE_BUFFER, [this, queued, video_input](GstPadProbeInfo* probe) {
    ++activity_count_;
    // The demuxer runs ahead of the video, so after a signal the other tracks end where the video does.
    const bool is_past_end =
        is_stopping_ && video_input == nullptr &&
        get_running_time(queued, GST_PAD_PROBE_INFO_BUFFER(probe)) >= progress_.get_position();
    return is_past_end ? GST_PAD_PROBE_DROP : GST_PAD_PROBE_OK;
  });
}

void Transcoder::send_eos(GstPad* Branch::* pad) {
  const std::lock_guard lock(mutex_);
  for (const Branch& branch : branches_) {
    // The event waits for the pad's stream lock, which a busy streaming thread holds.
    if (branch.*pad != nullptr) std::thread(gst_pad_send_event, branch.*pad, gst_event_new_eos()).detach();
  }
}

std::string Transcoder::describe_error(GstMessage* message) {
  GError* error = nullptr;
  gchar* details = nullptr;
  (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR ? gst_message_parse_error : gst_message_parse_warning)(
      message, &error, &details);
  const Owned<gchar> owned_details(details);
  std::string text = Owned<GError>(error)->message;
  // The first line of the details is a source location.
  const std::string_view reason = details != nullptr ? details : "";
  const std::lock_guard lock(mutex_);
  if (reason.contains("not-negotiated")) {
    text = video_format_.empty() && !options_.camera_caps.empty()
               ? "the camera does not offer " + options_.camera_caps
               : std::format("the filter or the output does not accept {}",
                             video_format_.empty() ? "the input" : video_format_);
  } else if (reason.contains('\n') && !reason.ends_with('\n')) {
    text += std::format(" ({})", reason.substr(reason.rfind('\n') + 1));
  }
  for (const Decoder& decoder : decoders_) {
    if (decoder.contains(message->src)) return std::format("{}: {}", decoder.get_input(), text);
  }
  return message->src == GST_OBJECT(sink_) ? std::format("{}: {}", options_.output, text) : text;
}

Transcoder::Result Transcoder::run(const std::atomic<bool>& is_signalled) {
  const Owned<GstBus> bus(gst_element_get_bus(pipeline_));
  const Decoder& source = decoders_.front();
  start_new_elements(pipeline_);
  const bool is_live = gst_element_set_state(pipeline_, GST_STATE_PAUSED) == GST_STATE_CHANGE_NO_PREROLL;
  gst_element_set_state(pipeline_, GST_STATE_PLAYING);

  Result result = Result::kComplete;
  bool is_output_ended = false;
  gint64 drain_deadline_us = G_MAXINT64;
  const auto stop = [&](Result reason) {
    is_stopping_ = true;
    result = reason;
    drain_deadline_us = g_get_monotonic_time() + kDrainTimeoutUs;
    send_eos(&Branch::input);
  };
  // A recording cannot be repeated, so it survives the loss of its source.
  const auto handle_source_error = [&](const std::string& text) {
    if (!is_live || progress_.get_frame_count() == 0) throw Error(text);
    print_notice(text);
    stop(Result::kSourceLost);
  };

  // Counted in ticks, so that a suspended process does not time out.
  int idle_tick_count = 0;
  guint64 last_activity_count = 0;
  std::clock_t last_cpu_time = 0;
  while (true) {
    const Owned<GstMessage> message(gst_bus_timed_pop(bus.get(), GST_SECOND / kTicksPerSecond));
    const GstMessageType type = message ? GST_MESSAGE_TYPE(message.get()) : GST_MESSAGE_UNKNOWN;
    if (type == GST_MESSAGE_EOS) break;
    if (type == GST_MESSAGE_LATENCY) gst_bin_recalculate_latency(GST_BIN(pipeline_));
    if (type == GST_MESSAGE_WARNING) print_notice(describe_error(message.get()));
    if (type == GST_MESSAGE_ERROR) {
      if (!source.contains(message->src)) throw Error(describe_error(message.get()));
      if (!is_stopping_) handle_source_error(describe_error(message.get()));
    }

    if (is_signalled && !is_stopping_) {
      if (progress_.get_frame_count() == 0) throw Error("Interrupted before the first frame");
      stop(is_live ? Result::kComplete : Result::kInterrupted);
    }
    const bool is_due = is_still() || g_get_monotonic_time() > drain_deadline_us;
    if (is_due && written_frame_count_ > 0 && !std::exchange(is_output_ended, true)) {
      send_eos(&Branch::output);
    }

    const guint64 activity_count = activity_count_ + progress_.get_frame_count() + written_frame_count_;
    if (std::exchange(last_activity_count, activity_count) != activity_count) idle_tick_count = 0;
    // The driver may compile kernels for longer than the timeout.
    const std::clock_t cpu_time = std::clock();
    const bool is_busy =
        cpu_time - std::exchange(last_cpu_time, cpu_time) > CLOCKS_PER_SEC / kTicksPerSecond / 4;
    const bool may_block = is_busy || (is_pipe(options_.input) && !is_stopping_);
    if (!message && !may_block && ++idle_tick_count > options_.timeout_seconds * kTicksPerSecond) {
      const std::string text = std::format("{}: no data for {} s", options_.input, options_.timeout_seconds);
      if (is_stopping_) throw Error(text);
      idle_tick_count = 0;
      handle_source_error(text);
    }
    if (!is_still()) progress_.print_update();
  }

  if (written_frame_count_ == 0)
    throw Error(is_stopping_ ? "Interrupted before the first frame"
                             : options_.input + ": there is no decodable frame");
  if (!is_stopping_ && muxer_ != nullptr) progress_.warn_if_truncated();
  return result;
}

void Transcoder::shut_down() {
  std::packaged_task task([pipeline = pipeline_] { gst_element_set_state(pipeline, GST_STATE_NULL); });
  const std::future<void> done = task.get_future();
  std::thread(std::move(task)).detach();
  done.wait_for(kShutdownTimeout);
}

}  // namespace transcode

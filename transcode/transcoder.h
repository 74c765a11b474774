// The pipeline: builds one branch per track, and runs it to its end.
#pragma once

#include <list>

#include "decoding.h"
#include "encoding.h"
#include "progress.h"

namespace transcode {

class Transcoder {
 public:
  enum class Result {
    kComplete,     // The input ended, or it is live and a signal ended the recording
    kInterrupted,  // A signal ended the output before the input's end
    kSourceLost,   // A live input failed; the output holds what came before
  };

  // Checks the options. `output_path` receives the data, and options.output selects the container.
  Transcoder(const Options& options, const std::string& output_path);

  // Throws Error if there is no usable output. `is_signalled` requests an early end.
  Result run(const std::atomic<bool>& is_signalled);
  // Releases the source, but gives up on elements that are still busy. The process must exit afterwards.
  void shut_down();

 private:
  struct Branch {
    GstPad* input;   // After the filter; null except for video
    GstPad* output;  // The sink pad of the queue before the muxer
  };

  bool is_still() const { return container_ != nullptr && muxer_ == nullptr; }
  void link_tracks(const std::vector<GstPad*>& pads);
  void link_video(GstPad* track);
  void link_extra_input(const std::string& input, GstPad* sink);
  void link_to_muxer(GstPad* source, const char* pad_template, GstPad* video_input);
  void send_eos(GstPad* Branch::* pad);
  std::string describe_error(GstMessage* message);

  const Options& options_;
  const Container* container_ = nullptr;  // Null, like encoder_, without an output file
  const VideoEncoder* encoder_ = nullptr;
  GstElement* pipeline_ = gst_pipeline_new(nullptr);
  GstElement* muxer_ = nullptr;  // Null for a still
  GstElement* sink_ = nullptr;   // The file's, or --sink
  Progress progress_;

  std::recursive_mutex mutex_;  // For the members below, which streaming threads extend
  std::list<Decoder> decoders_;
  std::vector<Branch> branches_;
  int video_track_count_ = 0;
  std::string video_format_;  // For error messages

  std::atomic<guint64> activity_count_ = 0;
  std::atomic<guint64> written_frame_count_ = 0;
  std::atomic<bool> is_stopping_ = false;
};

}  // namespace transcode

// Pushes frames through one element with a GstHarness, emulating its upstream and downstream peers.
#pragma once

#include "inputs.h"
#include "support/pools.h"

namespace cudafilters::bench {

// With kBeforeTee, the frames are CUDAMemory and downstream offers no pool.
enum class MemoryPath { kCudaMemory, kBeforeTee, kProposedPool, kPageableMemory, kCpu };

inline const char* get_path_name(MemoryPath path) {
  constexpr const char* kNames[] = {"CUDAMemory", "before a tee", "our pool", "own memory", "CPU"};
  return kNames[static_cast<int>(path)];
}

inline bool is_on_gpu(MemoryPath path) {
  return path == MemoryPath::kCudaMemory || path == MemoryPath::kBeforeTee;
}

struct ElementConfig {
  std::string element;  // A launch description: an element with its properties, or a chain
  const char* format;
  Size size;

  bool is_element(std::string_view name) const { return element.starts_with(name); }
  bool has_text(std::string_view text) const { return element.contains(text); }
  Content get_content() const { return is_element("cudatonemap") ? Content::kHdr : Content::kPhoto; }
};

inline std::string get_row_name(const ElementConfig& config, MemoryPath path) {
  return make_row_name(config.element, config.format, config.size) + ", " + get_path_name(path);
}

inline std::vector<ElementConfig> get_default_configs(Size size) {
  return {{"cudatonemap", "P010_10LE", size}, {"cudahisteq", "NV12", size},
          {"cudablur", "NV12", size},         {"cudasaliency output=passthrough", "NV12", size},
          {"cudablend", "NV12", size},        {"cudadenoise", "NV12", size}};
}

struct TransferSize {
  size_t input_bytes, output_bytes;
};

class ElementDriver {
 public:
  static constexpr int kPatchSize = 512;

  // The elements of one `pipeline` share a CUDA context. The input buffers total at least `ring_bytes`.
  ElementDriver(GstElement* pipeline, const ElementConfig& config, MemoryPath path, size_t ring_bytes)
      : pipeline_(pipeline), config_(config) {
    const bool is_chain = config.has_text("!");
    const std::string description = config.element + (path == MemoryPath::kCpu ? " backend=cpu" : "");
    element_ = is_chain ? gst_parse_bin_from_description(description.c_str(), TRUE, nullptr)
                        : gst_parse_launch(description.c_str(), nullptr);
    if (element_ == nullptr) throw Error("Could not create the element " + description);
    gst_bin_add(GST_BIN(pipeline), element_);
    harness_ = gst_harness_new_with_element(element_, "sink", "src");
    gst_harness_set_drop_buffers(harness_, TRUE);
    if (path == MemoryPath::kCudaMemory) offer_downstream_pool();
    if (config.is_element("cudablend")) push_patch();

    const auto get_frame = [&](size_t i) -> const Picture& {
      return get_input_picture(config.get_content(), config.format, config.size,
                               config.is_element("cudablend") ? 2 * static_cast<int>(i % 2) : 0);
    };
    const std::string caps = test::make_caps_string(get_frame(0));
    const bool is_cuda_memory = is_on_gpu(path);
    gst_harness_set_sink_caps_str(harness_,
                                  is_cuda_memory ? "video/x-raw(memory:CUDAMemory)" : "video/x-raw");
    gst_harness_set_src_caps_str(harness_, (is_cuda_memory ? test::to_cuda_memory_caps(caps) : caps).c_str());
    pool_ = is_cuda_memory || path == MemoryPath::kProposedPool
                ? test::query_proposed_pool(harness_)
                : test::create_system_memory_pool(get_frame(0));
    std::vector<Owned<GstBuffer>> ring(
        round_up<size_t>(ceil_div(ring_bytes, get_frame(0).bytes().size()), 2));
    for (size_t i = 0; i < ring.size(); ++i)
      ring[i] = test::fill_buffer(test::acquire_buffer(pool_.get()), get_frame(i));
    ring_size_ = static_cast<int>(ring.size());
  }

  ElementDriver(const ElementDriver&) = delete;
  ElementDriver& operator=(const ElementDriver&) = delete;

  ~ElementDriver() {
    if (patch_ != nullptr) gst_harness_teardown(patch_);
    gst_harness_teardown(harness_);
    gst_buffer_pool_set_active(pool_.get(), FALSE);
    gst_bin_remove(GST_BIN(pipeline_), element_);
  }

  void push() {
    Owned<GstBuffer> buffer = test::acquire_buffer(pool_.get());
    GST_BUFFER_PTS(buffer.get()) = frame_count_++ * GST_SECOND / 60;
    if (gst_harness_push(harness_, buffer.release()) != GST_FLOW_OK) throw Error("gst_harness_push failed");
  }

  void warm_up() {
    for (int i = 0; i < ring_size_; ++i) push();
  }

  // Returns the byte counts that the element must read and write for one frame.
  TransferSize get_transfer_size() const {
    GstVideoInfo info;
    gst_video_info_from_caps(&info, Owned<GstCaps>(gst_pad_get_current_caps(harness_->sinkpad)).get());
    const Picture& frame = get_input_picture(config_.get_content(), config_.format, config_.size);
    const auto scale_bytes = [&](size_t bytes) {
      return static_cast<size_t>(get_accessed_fraction(frame) * static_cast<double>(bytes));
    };
    return {scale_bytes(frame.bytes().size()), config_.has_text("passthrough") ? 0 : scale_bytes(info.size)};
  }

 private:
  double get_accessed_fraction(const Picture& frame) const {
    const Size size = config_.size;
    if (config_.is_element("cudablend"))
      return 1.0 * min(kPatchSize, size.width) * min(kPatchSize, size.height) / size.width / size.height;
    const Rect luma = frame.get_layout().get_byte_rect(0, frame.get_layout().get_bounds());
    const bool is_luma_only = config_.is_element("cudahisteq") && !config_.has_text("channels");
    return is_luma_only ? 1.0 * luma.width * luma.height / static_cast<double>(frame.bytes().size()) : 1;
  }

  void offer_downstream_pool() const {
    const auto add_pool = [](GstPad* /*pad*/, GstPadProbeInfo* info, gpointer /*data*/) {
      GstQuery* query = GST_PAD_PROBE_INFO_QUERY(info);
      if (GST_QUERY_TYPE(query) != GST_QUERY_ALLOCATION) return GST_PAD_PROBE_OK;
      gst_query_add_allocation_pool(query, Owned<GstBufferPool>(gst_buffer_pool_new()).get(), 0, 0, 0);
      return GST_PAD_PROBE_HANDLED;
    };
    gst_pad_add_probe(harness_->sinkpad, GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM, add_pool, nullptr, nullptr);
  }

  void push_patch() {
    static const Picture disc = make_patch(
        {kPatchSize, kPatchSize}, [](int x, int y) { return test::is_in_disc(x, y, 255.5, 255.5, 256); });
    patch_ = gst_harness_new_with_element(element_, "patch", nullptr);
    gst_harness_set_src_caps_str(patch_, test::make_caps_string(disc).c_str());
    gst_harness_push(patch_, test::to_buffer(disc).release());
    gst_harness_push_event(patch_, gst_event_new_eos());
  }

  GstElement* pipeline_;
  ElementConfig config_;
  GstElement* element_;
  GstHarness* harness_;
  GstHarness* patch_ = nullptr;
  Owned<GstBufferPool> pool_;
  int ring_size_;
  uint64_t frame_count_ = 0;
};

inline Owned<GstElement> create_pipeline() {
  gst_init(nullptr, nullptr);
  return Owned<GstElement>(GST_ELEMENT(gst_object_ref_sink(gst_pipeline_new(nullptr))));
}

}  // namespace cudafilters::bench

#include "reference/facedetect.h"

#include "reference/resample.h"

namespace cudafilters::reference {
namespace {

using Planes = std::vector<Channel>;

template <class F>
Planes generate_planes(size_t count, int width, int height, F get_value) {
  Planes planes;
  for (size_t c = 0; c < count; ++c)
    planes.push_back(Channel::generate(width, height, [&](int x, int y) { return get_value(c, x, y); }));
  return planes;
}

double get_or_zero(const Channel& plane, int x, int y) {
  return Rect{0, 0, plane.width, plane.height}.contains(x, y) ? plane.at(x, y) : 0;
}

Rgb convert_to_sdr(const Colorimetry& color, const Rgb& signal) {
  if (!color.is_hdr()) return signal;
  const Rgb linear = convert_primaries(color, Colorimetry(), transform_channels(signal, [&](double value) {
                                         return to_nits(color, {value, value, value}, 203)[0] / 203;
                                       }));
  const double peak = get_max_component(linear);
  const double gain = peak <= 0.4 ? 1 : (0.4 + 0.6 * (peak - 0.4) / (peak - 0.4 + 0.6)) / peak;
  return transform_channels(linear,
                            [&](double value) { return std::pow(clamp(value * gain, 0.0, 1.0), 1 / 2.4); });
}

// Returns upright B'G'R' from 0 to 255.
Planes make_input(const Picture& in, const FaceDetect::Settings& settings) {
  const FrameView frame = as_sensor_counts(in.get_layout());
  const double stretch = std::sqrt(settings.pixel_aspect_ratio);
  const double scale =
      max(14.0 / settings.min_face_size, min(640 / max(in.width() * stretch, in.height() / stretch), 1.0));
  const int width = max<int>(std::lround(in.width() * stretch * scale), 1);
  const int height = max<int>(std::lround(in.height() / stretch * scale), 1);
  const int row_step = frame.interlaced ? 2 : 1;
  // A grey frame keeps this neutral chroma.
  Planes codes(3, Channel(width, height, get_pixel_codes(in, 0, 0)[1]));
  for (int c = 0; c < min(frame.format.components, 3); ++c) {
    const Channel field =
        Channel::generate(frame.get_column_count(c), ceil_div(frame.get_row_count(c), row_step),
                          [&](int x, int y) { return in.get_sample(c, x, y * row_step); });
    const auto resample = [](const Channel& channel, double source_length, int shift, int length) {
      return resample_rows(channel, length, {0, source_length / (length << shift), 1, 1, 1, false, false});
    };
    codes[c] = resample(resample(field, in.width(), frame.format.get_shift_x(c), width),
                        ceil_div(in.height(), row_step), frame.format.get_shift_y(c), height);
  }

  const FaceDetect::Orientation& orientation = settings.orientation;
  Planes upright(3, orientation.is_transposed ? Channel(height, width) : Channel(width, height));
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      const Rgb signal = to_rgb(frame, {codes[0].at(x, y), codes[1].at(x, y), codes[2].at(x, y)});
      const Rgb rgb = convert_to_sdr(
          frame.color, transform_channels(signal, [](double value) { return clamp(value, 0.0, 1.0); }));
      Point position = orientation.is_transposed ? Point{y, x} : Point{x, y};
      if (orientation.is_flipped_horizontally) position.x = upright[0].width - 1 - position.x;
      if (orientation.is_flipped_vertically) position.y = upright[0].height - 1 - position.y;
      for (int c = 0; c < 3; ++c) upright[2 - c].at(position.x, position.y) = 255 * rgb[c];
    }
  }
  return upright;
}

Planes normalize_exposure(const Planes& image, bool is_tinted) {
  const auto get_3x3_mean = [&](size_t c, int x, int y) {
    double sum = 0;
    for (int i = 0; i < 9; ++i) sum += image[c].at_clamped(x + i % 3 - 1, y + i / 3 - 1);
    return sum / 9;
  };
  const int column_count = ceil_div(image[0].width, 16);
  const int row_count = ceil_div(image[0].height, 16);
  // The three planes' means, then the noise.
  const Planes cells = generate_planes(4, column_count, row_count, [&](size_t c, int column, int row) {
    double sum = 0;
    for (int y = 16 * row + 1; y < 16 * row + 16; y += 4) {
      for (int x = 16 * column; x < 16 * column + 16; ++x)
        sum +=
            c < 3 ? image[c].at_clamped(x, y) : std::abs(image[1].at_clamped(x, y) - get_3x3_mean(1, x, y));
    }
    return sum / 64;
  });
  // The gain, the smoothing weight and the tint weight.
  const Planes corrections =
      generate_planes(3, column_count, row_count, [&](size_t index, int column, int row) {
        const auto get_neighborhood = [&](int c) {
          return Channel::generate(
              5, 5, [&](int x, int y) { return cells[c].at_clamped(column + x - 2, row + y - 2); });
        };
        const double level = get_max_component(
            {get_neighborhood(0).get_max(), get_neighborhood(1).get_max(), get_neighborhood(2).get_max()});
        const double gain = clamp(140 / level, 1.0, 12.0);
        if (index == 0) return gain;
        if (index == 1) return clamp((gain * get_neighborhood(3).get_min() - 2) / 4, 0.0, 1.0);
        if (!is_tinted) return 0.0;
        const Channel chroma = Channel::generate(5, 5, [&](int x, int y) {
          const auto get_mean = [&](int c) { return cells[c].at_clamped(column + x - 2, row + y - 2); };
          const Rgb means{get_mean(0), get_mean(1), get_mean(2)};
          return get_max_component(means) - get_min_component(means);
        });
        return clamp((12 - gain * chroma.get_max()) / 8, 0.0, 1.0);
      });
  const auto interpolate = [](const Channel& grid, int x, int y) {
    const double u = (x + 0.5) / 16 - 0.5;
    const double v = (y + 0.5) / 16 - 0.5;
    const int left = static_cast<int>(std::floor(u));
    const int top = static_cast<int>(std::floor(v));
    const auto interpolate_row = [&](int row) {
      return std::lerp(grid.at_clamped(left, row), grid.at_clamped(left + 1, row), u - left);
    };
    return std::lerp(interpolate_row(top), interpolate_row(top + 1), v - top);
  };
  return generate_planes(3, image[0].width, image[0].height, [&](size_t c, int x, int y) {
    const double smoothed =
        std::lerp(image[c].at(x, y), get_3x3_mean(c, x, y), interpolate(corrections[1], x, y));
    const double tint = std::lerp(1.0, Rgb{0.85, 0.95, 1.15}[c], interpolate(corrections[2], x, y));
    return min(min(smoothed * interpolate(corrections[0], x, y), 255.0) * tint, 255.0);
  });
}

Planes convolve(const Planes& in, const onnx::Node& node, const onnx::Graph& graph) {
  const onnx::Tensor& weights = graph.constants.at(node.inputs[1]);
  const int64_t stride = node.integer_attributes.at("strides")[0];
  const int64_t padding = node.integer_attributes.at("pads")[0];
  const int64_t outputs_per_group = weights.shape[0] / node.integer_attributes.at("group")[0];
  Planes out;
  const float* weight = weights.values.data();
  for (const float bias : graph.constants.at(node.inputs[2]).values) {
    const int64_t first_input = std::ssize(out) / outputs_per_group * weights.shape[1];
    Channel& sums = out.emplace_back(in[0].width / stride, in[0].height / stride, bias);
    for (int input = 0; input < weights.shape[1]; ++input) {
      for (int tap = 0; tap < weights.shape[2] * weights.shape[3]; ++tap, ++weight) {
        const int dx = tap % weights.shape[3] - padding;
        const int dy = tap / weights.shape[3] - padding;
        for (int y = 0; y < sums.height; ++y) {
          for (int x = 0; x < sums.width; ++x)
            sums.at(x, y) += *weight * get_or_zero(in[first_input + input], x * stride + dx, y * stride + dy);
        }
      }
    }
  }
  return out;
}

// Transpose and Reshape pass their input on, since the caller indexes the outputs by channel, row and column.
std::map<std::string, Planes> run_graph(const onnx::Graph& graph, const Planes& input) {
  std::map<std::string, Planes> values{{graph.inputs[0], input}};
  for (const onnx::Node& node : graph.nodes) {
    if (node.type == "Shape" || !values.contains(node.inputs[0])) continue;
    const Planes& in = values.at(node.inputs[0]);
    Planes& out = values[node.outputs[0]];
    const auto generate = [&](double scale, auto get_value) {
      out = generate_planes(in.size(), in[0].width * scale, in[0].height * scale, get_value);
    };
    if (node.type == "Conv") {
      out = convolve(in, node, graph);
    } else if (node.type == "Relu") {
      generate(1, [&](size_t c, int x, int y) { return max(in[c].at(x, y), 0.0); });
    } else if (node.type == "Sigmoid") {
      generate(1, [&](size_t c, int x, int y) { return 1 / (1 + std::exp(-in[c].at(x, y))); });
    } else if (node.type == "Add") {
      const Planes& other = values.at(node.inputs[1]);
      generate(1, [&](size_t c, int x, int y) { return in[c].at(x, y) + other[c].at(x, y); });
    } else if (node.type == "Resize") {
      generate(2, [&](size_t c, int x, int y) { return in[c].at(x / 2, y / 2); });
    } else if (node.type == "MaxPool") {
      generate(0.5, [&](size_t c, int x, int y) {
        return max(max(in[c].at(2 * x, 2 * y), in[c].at(2 * x + 1, 2 * y)),
                   max(in[c].at(2 * x, 2 * y + 1), in[c].at(2 * x + 1, 2 * y + 1)));
      });
    } else {
      out = in;
    }
  }
  return values;
}

void append_candidates(const std::map<std::string, Planes>& outputs, int stride, double scale,
                       std::vector<FaceDetect::Candidate>& candidates) {
  const auto get_output = [&](const char* prefix) { return outputs.at(prefix + std::to_string(stride)); };
  const Channel classes = get_output("cls_")[0];
  const Channel objects = get_output("obj_")[0];
  const Planes boxes = get_output("bbox_");
  for (int y = 0; y < classes.height; ++y) {
    for (int x = 0; x < classes.width; ++x) {
      FaceDetect::Candidate candidate{.anchor_index = static_cast<int>(candidates.size())};
      candidate.width = std::exp(boxes[2].at(x, y)) * stride * scale;
      candidate.height = std::exp(boxes[3].at(x, y)) * stride * scale;
      candidate.x = (x + boxes[0].at(x, y)) * stride * scale - candidate.width / 2;
      candidate.y = (y + boxes[1].at(x, y)) * stride * scale - candidate.height / 2;
      candidate.score = std::sqrt(classes.at(x, y) * objects.at(x, y));
      candidates.push_back(candidate);
    }
  }
}

}  // namespace

std::vector<FaceDetect::Candidate> detect_face_candidates(const Picture& in, const onnx::Graph& graph,
                                                          const FaceDetect::Settings& settings) {
  std::vector<FaceDetect::Candidate> candidates;
  const Planes input = make_input(in, settings);
  Planes image = normalize_exposure(input, true);
  for (int scale = 1;; scale *= 4) {
    const int width = image[0].width;
    const int height = image[0].height;
    const auto outputs = run_graph(
        graph, generate_planes(3, round_up(width, 32), round_up(height, 32),
                               [&](size_t c, int x, int y) { return get_or_zero(image[c], x, y); }));
    for (const int stride : {8, 16, 32}) append_candidates(outputs, stride, scale, candidates);
    if (min(width, height) <= 256) return candidates;
    if (scale == 1) image = normalize_exposure(input, false);
    image = generate_planes(3, ceil_div(width, 4), ceil_div(height, 4), [&](size_t c, int x, int y) {
      double sum = 0;
      for (int i = 0; i < 16; ++i) sum += get_or_zero(image[c], 4 * x + i % 4, 4 * y + i / 4);
      return sum / 16;
    });
  }
}

}  // namespace cudafilters::reference

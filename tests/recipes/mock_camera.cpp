// With LD_PRELOAD, turns /dev/zero into a V4L2 camera with read() I/O, so that tests run the real v4l2src.
// MOCK_CAMERA lists its formats as FOURCC=FILE pairs, separated by commas. Each file holds one 160x96 frame.
// If MOCK_CAMERA_FRAMES is set, the camera is unplugged after that many frames.
#include <dlfcn.h>
#include <linux/videodev2.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdarg>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

namespace {

constexpr uint32_t kWidth = 160, kHeight = 96, kFrameRate = 30;

struct Format {
  uint32_t fourcc;
  std::string frame;
};

const std::vector<Format>& get_formats() {
  static const std::vector<Format> formats = [] {
    std::vector<Format> parsed;
    const char* variable = std::getenv("MOCK_CAMERA");
    std::istringstream list(variable != nullptr ? variable : "");
    for (std::string pair; std::getline(list, pair, ',');) {
      std::ostringstream frame;
      frame << std::ifstream(pair.substr(5), std::ios::binary).rdbuf();
      parsed.push_back({v4l2_fourcc(pair[0], pair[1], pair[2], pair[3]), frame.str()});
    }
    return parsed;
  }();
  return formats;
}

size_t format_index = 0;

bool is_camera(int descriptor) {
  struct stat status{};
  return fstat(descriptor, &status) == 0 && S_ISCHR(status.st_mode) && status.st_rdev == makedev(1, 5);
}

void negotiate_format(unsigned int request, v4l2_pix_format& pixels) {
  const auto& formats = get_formats();
  const size_t found = std::ranges::find(formats, pixels.pixelformat, &Format::fourcc) - formats.begin();
  const size_t index = request == VIDIOC_G_FMT || found == formats.size() ? format_index : found;
  if (request == VIDIOC_S_FMT) format_index = index;
  const Format& format = formats[index];
  const bool has_luma_plane = (format.fourcc & 0xff) == 'N';
  const bool is_jpeg = format.fourcc == V4L2_PIX_FMT_MJPEG;
  pixels = {};
  pixels.width = kWidth;
  pixels.height = kHeight;
  pixels.pixelformat = format.fourcc;
  pixels.field = V4L2_FIELD_NONE;
  pixels.bytesperline = is_jpeg ? 0 : has_luma_plane ? kWidth : 2 * kWidth;
  pixels.sizeimage = format.frame.size();
  pixels.colorspace = V4L2_COLORSPACE_SRGB;  // As uvcvideo reports
}

// Returns an errno value, or 0.
int handle_request(unsigned int request, void* argument) {
  switch (request) {
    case VIDIOC_QUERYCAP:
      *static_cast<v4l2_capability*>(argument) = {
          "mock", "Mock camera", "mock", 1, V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_READWRITE, 0, {}};
      return 0;
    case VIDIOC_ENUMINPUT: return static_cast<v4l2_input*>(argument)->index == 0 ? 0 : EINVAL;
    case VIDIOC_ENUM_FMT: {
      auto* description = static_cast<v4l2_fmtdesc*>(argument);
      if (description->index >= get_formats().size()) return EINVAL;
      description->pixelformat = get_formats()[description->index].fourcc;
      return 0;
    }
    case VIDIOC_ENUM_FRAMESIZES: {
      auto* size = static_cast<v4l2_frmsizeenum*>(argument);
      size->type = V4L2_FRMSIZE_TYPE_DISCRETE;
      size->discrete = {kWidth, kHeight};
      return size->index == 0 ? 0 : EINVAL;
    }
    case VIDIOC_ENUM_FRAMEINTERVALS: {
      auto* interval = static_cast<v4l2_frmivalenum*>(argument);
      interval->type = V4L2_FRMIVAL_TYPE_DISCRETE;
      interval->discrete = {1, kFrameRate};
      return interval->index == 0 ? 0 : EINVAL;
    }
    case VIDIOC_G_FMT:
    case VIDIOC_S_FMT:
    case VIDIOC_TRY_FMT: negotiate_format(request, static_cast<v4l2_format*>(argument)->fmt.pix); return 0;
    case VIDIOC_G_PARM:
    case VIDIOC_S_PARM:
      static_cast<v4l2_streamparm*>(argument)->parm.capture = {
          V4L2_CAP_TIMEPERFRAME, 0, {1, kFrameRate}, 0, 0, {}};
      return 0;
    case VIDIOC_QUERYCTRL:
    case VIDIOC_REQBUFS: return EINVAL;
    default: return ENOTTY;
  }
}

}  // namespace

extern "C" int ioctl(int descriptor, unsigned long request, ...) {
  va_list arguments;
  va_start(arguments, request);
  void* argument = va_arg(arguments, void*);
  va_end(arguments);
  if (!is_camera(descriptor))
    return reinterpret_cast<decltype(&ioctl)>(dlsym(RTLD_NEXT, "ioctl"))(descriptor, request, argument);
  errno = handle_request(static_cast<unsigned int>(request), argument);
  return errno == 0 ? 0 : -1;
}

// The assembler name avoids a conflict with the inline read() of _FORTIFY_SOURCE.
extern "C" ssize_t read_frame(int descriptor, void* data, size_t size) asm("read");
ssize_t read_frame(int descriptor, void* data, size_t size) {
  if (!is_camera(descriptor))
    return reinterpret_cast<decltype(&read_frame)>(dlsym(RTLD_NEXT, "read"))(descriptor, data, size);
  static int frame_count = 0;
  const char* max_frame_count = std::getenv("MOCK_CAMERA_FRAMES");
  if (max_frame_count != nullptr && ++frame_count > std::stoi(max_frame_count)) {
    errno = ENODEV;
    return -1;
  }
  usleep(1'000'000 / kFrameRate);
  return static_cast<ssize_t>(get_formats()[format_index].frame.copy(static_cast<char*>(data), size));
}

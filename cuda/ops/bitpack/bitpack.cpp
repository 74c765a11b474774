#include "ops/bitpack/bitpack.h"

#include "image/samples.h"

namespace cudafilters::CF_TARGET::bitpack {
namespace {

constexpr uint32_t kMask = 0x3ff;
constexpr uint32_t kAlphaScale = kMask / 3;

// Each pixel is a 32-bit word of 10:10:10:2 bits, or two words of two 16-bit samples each.
template <bool kUnpack>
struct BitPackKernel {
  static constexpr int kThreads = 256;
  static constexpr int kBlocksPerSm = 4;
  static constexpr int kPixelsPerItem = kBackend == Backend::kCpu ? 64 : 4;
  using SharedStorage = NoSharedStorage;

  Plane packed, unpacked;
  Rect area;

  CF_HOST_DEVICE int get_column_count() const { return ceil_div(area.width, kPixelsPerItem); }
  CF_HOST_DEVICE int get_item_count() const { return get_column_count() * area.height; }

  CF_DEVICE void run(Grid<SharedStorage>& grid) const {
    grid.for_each(get_item_count(), [&, row_divider = FastDivmod(get_column_count())](int index) {
      const Point item = row_divider.divmod(index);
      const int first_x = area.x + item.x * kPixelsPerItem;
      const int pixel_count = min(area.right() - first_x, int{kPixelsPerItem});
      uint8_t* packed_row = packed.at(4 * first_x, area.y + item.y);
      uint8_t* unpacked_row = unpacked.at(8 * first_x, area.y + item.y);
      for (ptrdiff_t x = 0; x < pixel_count; ++x) convert_pixel(packed_row + 4 * x, unpacked_row + 8 * x);
    });
  }

 private:
  CF_DEVICE static void convert_pixel(uint8_t* packed_pixel, uint8_t* unpacked_pixel) {
    if constexpr (kUnpack) {
      const auto word = load_value<uint32_t>(packed_pixel);
      store_value(unpacked_pixel, (word & kMask) | (word >> 10 & kMask) << 16);
      store_value(unpacked_pixel + 4, (word >> 20 & kMask) | (word >> 30) * kAlphaScale << 16);
    } else {
      const auto low = load_value<uint32_t>(unpacked_pixel);
      const auto high = load_value<uint32_t>(unpacked_pixel + 4);
      const uint32_t alpha = ((high >> 16) * 3 + 512) >> 10;
      store_value(packed_pixel,
                  (low & kMask) | (low >> 16 & kMask) << 10 | (high & kMask) << 20 | alpha << 30);
    }
  }
};

class BitPackerImpl : public BitPacker {
 public:
  explicit BitPackerImpl(Executor& executor) : executor_(executor) {}

  void unpack(const ImageView& packed, const ImageView& unpacked, const Rect& area) override {
    launch_conversion(BitPackKernel<true>{packed.plane[0], unpacked.plane[0], area});
  }
  void pack(const ImageView& unpacked, const ImageView& packed, const Rect& area) override {
    launch_conversion(BitPackKernel<false>{packed.plane[0], unpacked.plane[0], area});
  }

 private:
  template <class Kernel>
  void launch_conversion(const Kernel& kernel) {
    launch_kernel(executor_, kernel, ceil_div(kernel.get_item_count(), Kernel::kThreads));
  }

  Executor& executor_;
};

}  // namespace
}  // namespace cudafilters::CF_TARGET::bitpack

CF_DEFINE_OPERATION(BitPacker, bitpack::BitPackerImpl)

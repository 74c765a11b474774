#include "hevc/rpu_parser.h"

#include <bit>

#include "core/matrix_product.h"
#include "hevc/rbsp.h"

namespace cudafilters {
namespace {

// The inverse of the Hunt-Pointer-Estévez matrix for BT.2020, normalised to D65.
constexpr Matrix kLmsToBt2020{{{3.0643968F, -2.1659612F, 0.1015574F},
                               {-0.6561313F, 1.7855694F, -0.1294395F},
                               {0.0173606F, -0.0472445F, 1.0298895F}}};

void require(bool condition, const char* failure) {
  if (!condition) throw Error(failure);
}

}  // namespace

// The comments name the syntax elements that it skips.
class RpuParser::Reader : public RbspReader {
 public:
  using RbspReader::RbspReader;

  struct Header {
    bool is_profile_5, has_enhancement_layer, has_matrices, reuses_curves;
  };

  Header read_header() {
    require(read_bits(6) == 2, "its rpu_type is not 2");
    require((read_bits(11) & 0x700) == 0, "its rpu_format is not supported");
    const uint32_t profile = read_bits(4);
    read_bits(4);  // vdr_rpu_level
    require(read_flag(), "it has no sequence information");
    read_flag();  // chroma_resampling_explicit_filter_flag
    const uint32_t coefficient_type = read_bits(2);
    require(coefficient_type <= 1, "its coefficient type is not supported");
    if (coefficient_type == 0) fraction_bit_count_ = read_unsigned_golomb(32);
    read_bits(2);  // vdr_rpu_normalized_idc
    const bool is_full_range = read_flag();
    bit_depth_ = 8 + read_unsigned_golomb(8);
    read_unsigned_golomb();  // el_bit_depth_minus8
    read_unsigned_golomb();  // vdr_bit_depth_minus8
    read_flag();             // spatial_resampling_filter_flag
    const bool reuses_matrices = read_bits(3) != 0;
    read_flag();  // el_spatial_resampling_filter_flag
    // A braced list is evaluated in order.
    return {.is_profile_5 = profile == 0 && is_full_range,
            .has_enhancement_layer = !read_flag(),
            .has_matrices = read_flag() && !reuses_matrices,
            .reuses_curves = read_flag()};
  }

  Curves read_curves() {
    read_unsigned_golomb();  // mapping_color_space
    read_unsigned_golomb();  // mapping_chroma_format_idc
    Curves curves{};
    for (ReshapingCurve& curve : curves) {
      curve.piece_count = 1 + static_cast<int>(read_unsigned_golomb(ReshapingCurve::kMaxPieceCount - 1));
      uint32_t pivot = 0;
      for (int i = 0; i <= curve.piece_count; ++i) {
        pivot += read_bits(bit_depth_);
        curve.pivots[i] = static_cast<float>(pivot) / static_cast<float>((1 << bit_depth_) - 1);
      }
    }
    const uint32_t extra_partition_columns = read_unsigned_golomb();
    require(extra_partition_columns == 0 && read_unsigned_golomb() == 0, "it partitions the frame");
    for (ReshapingCurve& curve : curves) {
      for (int i = 0; i < curve.piece_count; ++i) {
        curve.pieces[i] = read_piece();
        require(!curve.pieces[i].is_mmr || &curve != curves.data(), "it maps luma by MMR");
      }
    }
    return curves;
  }

  Matrices read_matrices() {
    read_unsigned_golomb();  // affected_dm_metadata_id
    read_unsigned_golomb();  // current_dm_metadata_id
    read_unsigned_golomb();  // scene_refresh_flag
    const Matrix to_signal = read_matrix(0x1p-13F);
    // The offsets are fractions of 1024 codes, and the curves' outputs are fractions of 1023.
    Color offset{};
    for (float& value : offset.c) value = static_cast<float>(read_bits(32)) * 0x1p-18F / 1023;
    const Matrix to_bt2020 = multiply(kLmsToBt2020, read_matrix(0x1p-14F).row);
    for (const Color& row : to_bt2020.row)
      require(std::abs(row[0]) + std::abs(row[1]) + std::abs(row[2]) <= 8, "its LMS matrix is out of range");
    return {{{to_signal.row[0], to_signal.row[1], to_signal.row[2]}, to_signal(offset) * -1}, to_bt2020};
  }

 private:
  Matrix read_matrix(float unit) {
    Matrix matrix{};
    for (int i = 0; i < 9; ++i)
      matrix.row[i / 3][i % 3] = static_cast<float>(static_cast<int16_t>(read_bits(16))) * unit;
    return matrix;
  }

  float read_coefficient() {
    double value = 0;
    if (fraction_bit_count_) {
      value = static_cast<double>(read_signed_golomb());
      value += std::ldexp(read_bits(*fraction_bit_count_), -static_cast<int>(*fraction_bit_count_));
    } else {
      value = std::bit_cast<float>(read_bits(32));
    }
    require(std::abs(value) <= 0x1p16, "a coefficient is out of range");
    return static_cast<float>(value);
  }

  ReshapingCurve::Piece read_piece() {
    ReshapingCurve::Piece piece{};
    piece.is_mmr = read_unsigned_golomb(1) == 1;
    piece.order = 1 + static_cast<int>(piece.is_mmr ? read_bits(2) : read_unsigned_golomb(1));
    require(piece.order <= ReshapingCurve::kMaxMmrOrder, "its MMR order is out of range");
    if (!piece.is_mmr && piece.order == 1) require(!read_flag(), "it uses linear interpolation");
    piece.constant = read_coefficient();
    for (int power = 0; power < piece.order; ++power) {
      for (int term = 0; term < (piece.is_mmr ? ReshapingCurve::kMmrTermCount : 1); ++term)
        piece.coefficients[power][term] = read_coefficient();
    }
    return piece;
  }

  std::optional<guint> fraction_bit_count_;  // Coefficients are IEEE floats without it
  guint bit_depth_ = 0;
};

DolbyVision RpuParser::parse(std::span<const uint8_t> payload) {
  constexpr uint8_t kPrefix = 25, kTrailingBits = 0x80;
  const std::vector<uint8_t> rbsp = extract_rbsp(payload);
  require(rbsp.size() > 6 && rbsp.front() == kPrefix && rbsp.back() == kTrailingBits, "it is damaged");
  const auto body = std::span(rbsp).subspan(1, rbsp.size() - 2);
  require(compute_crc(body) == 0, "its checksum is wrong");

  Reader reader(body.first(body.size() - 4));
  const Reader::Header header = reader.read_header();
  is_profile_5_ = header.is_profile_5;
  require(!header.has_enhancement_layer, "it needs an enhancement layer");
  std::optional<Curves>& curves = curves_[reader.read_unsigned_golomb(curves_.size() - 1)];
  if (!header.reuses_curves) curves = reader.read_curves();
  if (header.has_matrices) matrices_ = reader.read_matrices();
  if (!curves || !matrices_) throw Error("it refers to an RPU that is missing");
  return {{(*curves)[0], (*curves)[1], (*curves)[2]}, matrices_->to_signal, matrices_->to_bt2020};
}

}  // namespace cudafilters

// Table lookups for a row of pixels. On the GPU, get() loads each entry directly. On the CPU such loads would
// keep the enclosing loop from vectorising, so gather() first transposes the entries into one array per word.
#pragma once

#include "kernel/float_vector.h"

namespace cudafilters::CF_TARGET {

// Entry is 4, 8 or 16 bytes of Field, which is float, uint32_t or uint16_t. Each lookup has a slot below
// kSlots.
template <class Entry, class Field, int kSlots>
class Gather {
 public:
#ifdef __CUDACC__
  template <class F>
  CF_DEVICE void gather(const void* /*table*/, int /*first*/, int /*count*/, F /*index_at*/) {}
  CF_DEVICE Entry get(int /*slot*/, const void* entry) const {
    if constexpr (requires { Entry::load(nullptr); }) {
      return Entry::load(static_cast<const uint8_t*>(entry));
    } else {
      return *static_cast<const Entry*>(entry);
    }
  }

  // `table` must be in shared memory. The exponent bits of the index are subtracted from the base address
  // once; the empty asm keeps nvcc from moving that subtraction back to each lookup.
  template <int kBits, int kStride>
  CF_DEVICE Entry get_by_fraction(int /*slot*/, const Entry* table, float value) const {
    constexpr float kShifter = 1 << (23 - kBits);
    constexpr uint32_t kBytes = kStride * sizeof(Entry);
    uint32_t base = static_cast<uint32_t>(__cvta_generic_to_shared(table)) - float_as_uint(kShifter) * kBytes;
    asm("" : "+r"(base));
    const uint32_t get_address = float_as_uint(__fadd_rd(value, kShifter)) * kBytes + base;
    return *static_cast<const Entry*>(__cvta_shared_to_generic(get_address));
  }
#else
  // Loads entry index_at(i) into slot first + i. On the CPU executor, `count` must be a multiple of 8.
  template <class F>
  void gather(const void* table, int first, int count, F index_at) {
    check_contract(first >= 0 && first + count <= kSlots, "Gather::gather: the slots exceed kSlots");
    table_ = static_cast<const uint8_t*>(table);
    uint32_t indices[kSlots];
    for (int i = 0; i < count; ++i) indices[i] = index_at(i);
    if constexpr (kWords == 1) {
      for (int i = 0; i < count; ++i) words_[0][first + i] = load_value<float>(get_address(indices[i]));
    } else if constexpr (!kChecked) {
      for (int i = 0; i < count; i += kSimdWidth) transpose_entries(indices + i, first + i);
    }
  }

  Entry get(int slot, const void* entry) const {
    // The checked executor loads from `entry`, as the GPU does.
    if constexpr (kChecked) return load_value<Entry>(static_cast<const uint8_t*>(entry));
    return [&]<int... kField>(std::integer_sequence<int, kField...> /*fields*/) {
      return Entry{field(slot, kField)...};
    }(std::make_integer_sequence<int, kWords * 4 / sizeof(Field)>());
  }

  // Returns entry floor(value × 2^kBits) of a table whose entries are kStride apart.
  template <int kBits, int kStride>
  Entry get_by_fraction(int slot, const Entry* table, float value) const {
    return get(slot, table + static_cast<ptrdiff_t>(static_cast<int>(value * (1 << kBits)) * kStride));
  }

 private:
  static constexpr int kWords = sizeof(Entry) / 4;
  using Half = Register<float, 4>::Type;
  using Vector = Register<float, kSimdWidth>::Type;

  const uint8_t* get_address(uint32_t index) const { return table_ + index * sizeof(Entry); }

  Field field(int slot, int field_index) const {
    if constexpr (sizeof(Field) == 4) {
      return std::bit_cast<Field>(words_[field_index][slot]);
    } else {
      return static_cast<Field>(float_as_uint(words_[field_index / 2][slot]) >> (field_index % 2 * 16));
    }
  }

  // No shuffle crosses the 128-bit lanes of a vector, which is slow under AVX.
  void transpose_entries(const uint32_t* indices, int slot) {
    const auto load_half = [&](int i) {
      if constexpr (kWords == 4) return *reinterpret_cast<const Half*>(get_address(indices[i]));
      return reinterpret_cast<Half>(Register<double, 2>::Type{
          load_value<double>(get_address(indices[i])), load_value<double>(get_address(indices[i + 1]))});
    };
#ifdef __x86_64__
    const auto load_entries = [&](int i) -> Vector {
      return __builtin_shufflevector(load_half(i), load_half(i + 4), 0, 1, 2, 3, 4, 5, 6, 7);
    };
    const auto take_even = [](Vector a, Vector b) -> Vector {
      return __builtin_shufflevector(a, b, 0, 2, 8, 10, 4, 6, 12, 14);
    };
    const auto take_odd = [](Vector a, Vector b) -> Vector {
      return __builtin_shufflevector(a, b, 1, 3, 9, 11, 5, 7, 13, 15);
    };
#else
    const auto& load_entries = load_half;
    const auto take_even = [](Vector a, Vector b) -> Vector {
      return __builtin_shufflevector(a, b, 0, 2, 4, 6);
    };
    const auto take_odd = [](Vector a, Vector b) -> Vector {
      return __builtin_shufflevector(a, b, 1, 3, 5, 7);
    };
#endif
    const auto deinterleave = [&](int word, Vector a, Vector b) {
      FloatVector<kSimdWidth>{take_even(a, b)}.store(words_[word] + slot);
      FloatVector<kSimdWidth>{take_odd(a, b)}.store(words_[word + kWords / 2] + slot);
    };
    if constexpr (kWords == 2) {
      deinterleave(0, load_entries(0), load_entries(2));
    } else {
      const Vector vectors[] = {load_entries(0), load_entries(1), load_entries(2), load_entries(3)};
      deinterleave(0, take_even(vectors[0], vectors[1]), take_even(vectors[2], vectors[3]));
      deinterleave(1, take_odd(vectors[0], vectors[1]), take_odd(vectors[2], vectors[3]));
    }
  }

  alignas(32) float words_[kWords][kSlots];
  const uint8_t* table_;
#endif
};

}  // namespace cudafilters::CF_TARGET

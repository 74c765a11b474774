// Binds GObject properties to the fields of a settings struct. A field's initial value is the property's
// default.
#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/handles.h"

namespace cudafilters {

struct Property {
  GParamSpec* spec;
  std::function<void(void* settings, const GValue* value)> set;
  std::function<void(const void* settings, GValue* value)> get;
};

struct EnumEntry {
  const char* nick;
  const char* description;
};

// Registers a GEnum type whose values count from 0, in the order of `entries`, as those of the C++ enum must.
GType register_enum_type(const std::string& type_name, std::initializer_list<EnumEntry> entries);

template <class Settings>
class PropertyTable {
 public:
  // Makes the properties added after this call writable only in the NULL and READY states.
  PropertyTable& set_mutable_ready() {
    mutability_ = GST_PARAM_MUTABLE_READY;
    return *this;
  }

  PropertyTable& add_double(const char* name, double Settings::* field, double min_value, double max_value,
                            const char* blurb) {
    return add_property(
        g_param_spec_double(name, name, blurb, min_value, max_value, defaults_.*field, get_flags(true)),
        field, get_double_or_zero, g_value_set_double);
  }

  PropertyTable& add_int(const char* name, int Settings::* field, int min_value, int max_value,
                         const char* blurb) {
    return add_property(
        g_param_spec_int(name, name, blurb, min_value, max_value, defaults_.*field, get_flags(true)), field,
        g_value_get_int, g_value_set_int);
  }

  PropertyTable& add_duration(const char* name, uint64_t Settings::* field, const char* blurb,
                              uint64_t max_value = 3600 * GST_SECOND) {
    return add_property(
        g_param_spec_uint64(name, name, blurb, 0, max_value, defaults_.*field, get_flags(true)), field,
        g_value_get_uint64, g_value_set_uint64);
  }

  PropertyTable& add_boolean(const char* name, bool Settings::* field, const char* blurb) {
    return add_property(g_param_spec_boolean(name, name, blurb, defaults_.*field, get_flags(false)), field,
                        g_value_get_boolean, g_value_set_boolean);
  }

  PropertyTable& add_string(const char* name, std::string Settings::* field, const char* blurb) {
    return add_property(
        g_param_spec_string(name, name, blurb, (defaults_.*field).c_str(), get_flags(false)), field,
        [](const GValue* value) {
          return g_value_get_string(value) != nullptr ? g_value_get_string(value) : "";
        },
        [](GValue* value, const std::string& text) { g_value_set_string(value, text.c_str()); });
  }

  // `field` has a numerator and a denominator. Its range is 1/max_ratio to max_ratio.
  template <class Fraction, class Owner>
  PropertyTable& add_fraction(const char* name, Fraction Owner::* field, int max_ratio, const char* blurb) {
    const Fraction default_value = defaults_.*field;
    return add_property(
        gst_param_spec_fraction(name, name, blurb, 1, max_ratio, max_ratio, 1, default_value.numerator,
                                default_value.denominator, get_flags(false)),
        field,
        [](const GValue* value) {
          return Fraction{gst_value_get_fraction_numerator(value), gst_value_get_fraction_denominator(value)};
        },
        [](GValue* value, Fraction ratio) {
          gst_value_set_fraction(value, ratio.numerator, ratio.denominator);
        });
  }

  template <class Enum, class Owner>
  PropertyTable& add_enum(const char* name, Enum Owner::* field, const char* type_name, const char* blurb,
                          std::initializer_list<EnumEntry> entries) {
    static const GType type = register_enum_type(type_name, entries);
    return add_property(
        g_param_spec_enum(name, name, blurb, type, static_cast<int>(defaults_.*field), get_flags(false)),
        field, g_value_get_enum,
        [](GValue* value, Enum enum_value) { g_value_set_enum(value, static_cast<int>(enum_value)); });
  }

  std::vector<Property> build() const { return properties_; }

 private:
  // Kernels compute in single precision, where the reciprocal of a tiny value is infinite.
  static double get_double_or_zero(const GValue* value) {
    constexpr double kMinMagnitude = 1e-9;
    return std::abs(g_value_get_double(value)) < kMinMagnitude ? 0 : g_value_get_double(value);
  }

  GParamFlags get_flags(bool is_numeric) const {
    const int controllable_flag =
        is_numeric && mutability_ == GST_PARAM_MUTABLE_PLAYING ? GST_PARAM_CONTROLLABLE : 0;
    return static_cast<GParamFlags>(G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | mutability_ |
                                    controllable_flag);
  }

  template <class T, class Owner, class FromValue, class ToValue>
  PropertyTable& add_property(GParamSpec* spec, T Owner::* field, FromValue from_value, ToValue to_value) {
    properties_.push_back({spec,
                           [=](void* settings, const GValue* value) {
                             static_cast<Settings*>(settings)->*field = static_cast<T>(from_value(value));
                           },
                           [=](const void* settings, GValue* value) {
                             to_value(value, static_cast<const Settings*>(settings)->*field);
                           }});
    return *this;
  }

  Settings defaults_{};
  int mutability_ = GST_PARAM_MUTABLE_PLAYING;
  std::vector<Property> properties_;
};

}  // namespace cudafilters

// Prints an element's properties as a Markdown table.
#include <format>
#include <iostream>
#include <span>
#include <string>

#include "base/handles.h"

namespace {

using cudafilters::Owned;

std::string format_double(double value) { return std::format("{:g}", value); }

std::string format_default(GParamSpec* spec) {
  const GValue* value = g_param_spec_get_default_value(spec);
  if ((spec->flags & G_PARAM_WRITABLE) == 0) return "read-only";
  if (G_VALUE_HOLDS_DOUBLE(value)) return format_double(g_value_get_double(value));
  if (G_VALUE_HOLDS_STRING(value)) return "empty";
  return Owned<gchar>(gst_value_serialize(value)).get();
}

// Returns an empty string for a property that is not numeric or has no upper limit.
std::string format_range(GParamSpec* spec) {
  if (G_IS_PARAM_SPEC_DOUBLE(spec)) {
    const GParamSpecDouble* range = G_PARAM_SPEC_DOUBLE(spec);
    return std::format("{:g} to {:g}", range->minimum, range->maximum);
  }
  if (G_IS_PARAM_SPEC_INT(spec) && G_PARAM_SPEC_INT(spec)->maximum < G_MAXINT) {
    const GParamSpecInt* range = G_PARAM_SPEC_INT(spec);
    return std::format("{} to {}", range->minimum, range->maximum);
  }
  if (G_IS_PARAM_SPEC_UINT64(spec)) {
    const GParamSpecUInt64* range = G_PARAM_SPEC_UINT64(spec);
    return std::format("{} to {}", range->minimum, range->maximum);
  }
  if (GST_IS_PARAM_SPEC_FRACTION(spec)) {
    const GstParamSpecFraction* range = GST_PARAM_SPEC_FRACTION(spec);
    return std::format("{}/{} to {}/{}", range->min_num, range->min_den, range->max_num, range->max_den);
  }
  return "";
}

std::string format_description(GParamSpec* spec) {
  std::string text;
  for (const char character : std::string(g_param_spec_get_blurb(spec)) + ".")
    text += character == '<' ? "&lt;" : std::string(1, character);
  if ((spec->flags & GST_PARAM_MUTABLE_READY) != 0) text += " Set before the stream starts.";
  if (!G_IS_PARAM_SPEC_ENUM(spec) || (spec->flags & G_PARAM_WRITABLE) == 0) return text;
  const GEnumClass* enum_class = G_PARAM_SPEC_ENUM(spec)->enum_class;
  for (const GEnumValue& value : std::span(enum_class->values, enum_class->n_values))
    text += std::format("<br>`{}`: {}", value.value_nick, value.value_name);
  return text;
}

// Prints the properties of `element` that `owner_type` installed.
void print_table(GstElement* element, GType owner_type) {
  guint property_count = 0;
  GParamSpec** specs = g_object_class_list_properties(G_OBJECT_GET_CLASS(element), &property_count);
  std::cout << "| Property | Default | Range | Meaning |\n|---|---|---|---|\n";
  for (GParamSpec* spec : std::span(specs, property_count)) {
    if (spec->owner_type != owner_type) continue;
    std::cout << std::format("| `{}` | {} | {} | {} |\n", spec->name, format_default(spec),
                             format_range(spec), format_description(spec));
  }
  g_free(specs);
}

}  // namespace

int main(int argc, char** argv) {
  g_autoptr(GOptionContext) options = g_option_context_new("[ELEMENT]");
  g_option_context_set_summary(
      options,
      "Prints the properties of ELEMENT as a Markdown table, or by default those of the base class.");
  g_option_context_add_group(options, gst_init_get_option_group());
  g_autoptr(GError) error = nullptr;
  if (!g_option_context_parse(options, &argc, &argv, &error) || argc > 2) {
    std::cerr << (error != nullptr ? error->message : "Expected at most one ELEMENT") << '\n';
    return 2;
  }

  const bool is_base_class = argc < 2 || argv[1][0] == '\0';
  const char* name = is_base_class ? "cudablur" : argv[1];
  const Owned<GstElement> element(gst_element_factory_make(name, nullptr));
  if (!element) {
    std::cerr << "Element " << name << " was not found. Set GST_PLUGIN_PATH to the plugin's directory.\n";
    return 1;
  }
  const GType type = G_OBJECT_TYPE(element.get());
  print_table(element.get(), is_base_class ? g_type_parent(type) : type);
}

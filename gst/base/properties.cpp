#include "base/properties.h"

namespace cudafilters {

GType register_enum_type(const std::string& type_name, std::initializer_list<EnumEntry> entries) {
  // GLib references `values` until the process exits.
  GEnumValue* values = g_new0(GEnumValue, entries.size() + 1);
  int index = 0;
  for (const EnumEntry& entry : entries) {
    values[index] = {index, entry.description, entry.nick};
    ++index;
  }
  return g_enum_register_static(("GstCudaFilters" + type_name).c_str(), values);
}

}  // namespace cudafilters

#pragma once

#include <glib-object.h>

#include <memory>

namespace cudafilters {

// Returns the T that the GObject `owner` owns under `key`. The first call creates it. Any thread may call
// this.
template <class T>
T& get_attached_object(gpointer owner, const char* key) {
  auto created = std::make_unique<T>();
  const GDestroyNotify destroy = [](gpointer object) { delete static_cast<T*>(object); };
  if (g_object_replace_data(G_OBJECT(owner), key, nullptr, created.get(), destroy, nullptr))
    return *created.release();
  return *static_cast<T*>(g_object_get_data(G_OBJECT(owner), key));
}

}  // namespace cudafilters

#pragma once

#include <vector>

#include "base/handles.h"

namespace cudafilters {

// Returns the metas of `buffer` that implement `api`, whose structure is `Meta`.
template <class Meta>
std::vector<Meta*> get_metas(GstBuffer* buffer, GType api) {
  std::vector<Meta*> metas;
  gpointer iteration_state = nullptr;
  while (GstMeta* meta = gst_buffer_iterate_meta_filtered(buffer, &iteration_state, api))
    metas.push_back(reinterpret_cast<Meta*>(meta));
  return metas;
}

}  // namespace cudafilters

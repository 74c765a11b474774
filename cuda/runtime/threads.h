// Keeps oneTBB's headers out of the kernels' sources.
#pragma once

#include <functional>

namespace cudafilters {

int get_thread_count();
void parallel_for(int tasks, const std::function<void(int)>& run);

}  // namespace cudafilters

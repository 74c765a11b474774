// Runs the blocks of a cooperative launch one at a time, each until it has to wait. A block therefore gets
// as far ahead of the others as the kernel's barriers allow, which exposes a missing one.
#pragma once

#include <functional>

namespace cudafilters {

class BlockScheduler {
 public:
  // Calls run_block(index) for each block. Rethrows the first exception of a block, and throws Error if the
  // blocks deadlock.
  static void run(int block_count, const std::function<void(int)>& run_block);

  // These two are for the running block. They throw Error outside run().
  static void sync();
  static void wait_until(const std::function<bool()>& is_ready);
};

}  // namespace cudafilters

#pragma once

#include <stdexcept>

namespace cudafilters {

// A failure whose message names the cause and can be shown to the user as it is.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace cudafilters

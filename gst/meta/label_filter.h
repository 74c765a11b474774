// Parses the `roi-types` property and matches detection labels against it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/handles.h"

namespace cudafilters {

// Comparison ignores case and surrounding white space.
class LabelFilter {
 public:
  LabelFilter() = default;
  // `text` lists labels, separated by commas or line breaks, optionally in <> or {}. Each may have double
  // quotes and a "(string)" prefix, as GStreamer serialises lists. Blank text selects every label. Throws
  // Error for any other syntax.
  explicit LabelFilter(std::string_view text);

  bool is_empty() const { return labels_.empty(); }
  bool matches(GQuark label) const;

 private:
  std::vector<std::string> labels_;
};

}  // namespace cudafilters

// The parts of cudahisteq's definition that only grey input uses.
#pragma once

#include "reference/color.h"

namespace cudafilters::reference {

double estimate_noise_deviation(const Channel& codes);
Channel remove_stripes(const Channel& codes);
Channel enhance_detail(const Channel& codes, double amount);

}  // namespace cudafilters::reference

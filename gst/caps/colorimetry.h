// Parses and negotiates the colour fields of caps.
#pragma once

#include <gst/video/video.h>

#include "base/handles.h"
#include "core/frame.h"

namespace cudafilters {

// Returns the colorimetry field of `structure`. Absent or unrecognized components are UNKNOWN.
GstVideoColorimetry parse_colorimetry(const GstStructure* structure);

void set_colorimetry(GstStructure* structure, const GstVideoColorimetry& color);

// Converts `parsed`, replacing UNKNOWN components with the defaults for the colour model and height of
// `frame`.
Colorimetry resolve_colorimetry(const GstVideoColorimetry& parsed, const FrameView& frame);

bool is_hdr(GstVideoTransferFunction transfer);

// Removes the colorimetry, chroma siting and HDR metadata fields.
void remove_color_fields(GstStructure* structure);

// Sets the matrix to BT.601, GStreamer's default, if `structure` has a range but no matrix. Decoders label
// grey that way, and videoconvert then reduces its contrast.
void set_default_gray_matrix(GstStructure* structure);

// Relabels limited-range SDR as full range.
void set_full_range(GstStructure* structure);

// Fixates the colour fields of `out`, whose format is fixed, to those of `in`, or to BT.709 if `is_input_hdr`
// is set. Downstream's constraints in `out` take precedence.
void fixate_sdr_colorimetry(const GstStructure* in, bool is_input_hdr, GstStructure* out);

}  // namespace cudafilters

#pragma once

#include "gst_util.h"

namespace transcode {

// qtdemux silently skips a track that is shorter than a fifth of the movie, taking it for a preview image.
// This raises the duration in such a track's mdhd box as qtdemux reads it. The samples keep their times.
void keep_short_tracks(GstElement* qtdemux);

}  // namespace transcode

#include "base/element.h"
#include "elements/elements.h"
#include "elements/hdr_parse.h"

GST_DEBUG_CATEGORY(cudafilters_debug);

namespace {

gboolean init_plugin(GstPlugin* plugin) {
  using namespace cudafilters;
  GST_DEBUG_CATEGORY_INIT(cudafilters_debug, "cudafilters", 0,
                          "Backends and memory transfers of the CUDA filters");
  bool is_registered = register_hdr_parse(plugin);
  for (const ElementInfo* info : {&kToneMapElement, &kHistEqElement, &kDenoiseElement, &kBlurElement,
                                  &kFaceDetectElement, &kSaliencyElement, &kBlendElement}) {
    is_registered = is_registered && register_element(plugin, *info);
  }
  return is_registered;
}

}  // namespace

#define PACKAGE "cudafilters"
GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, cudafilters,
                  "Tone mapping, equalisation, blur, face detection, saliency and Poisson blending",
                  init_plugin, CF_VERSION, "LGPL", PACKAGE, "Unknown package origin")

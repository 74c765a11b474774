// Converts exceptions to GStreamer errors. No exception may propagate into GStreamer's C code.
#pragma once

#include <exception>

#include "base/handles.h"

namespace cudafilters {

// Aborts the current frame with `flow` and posts no error, for example on a flush.
struct FlowException {
  GstFlowReturn flow;
};

// Calls `function` and returns GST_FLOW_OK. If it throws FlowException, returns that flow. If it throws
// std::exception, posts an error from `element` and returns GST_FLOW_ERROR.
template <class Function>
GstFlowReturn catch_to_flow_return(gpointer element, const Function& function) {
  try {
    function();
    return GST_FLOW_OK;
  } catch (const FlowException& exception) {
    return exception.flow;
  } catch (const std::exception& error) {
    GST_ELEMENT_ERROR(element, STREAM, FAILED, ("%s", error.what()), (nullptr));
    return GST_FLOW_ERROR;
  }
}

// Like catch_to_flow_return(), but returns whether `function` returned normally.
template <class Function>
bool catch_to_boolean(gpointer element, const Function& function) {
  return catch_to_flow_return(element, function) == GST_FLOW_OK;
}

}  // namespace cudafilters

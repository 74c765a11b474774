watch_saliency = executable('watch-saliency', 'watch-saliency.cpp', dependencies: gst_libraries[0])

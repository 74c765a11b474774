executable('property-table', 'property-table.cpp', dependencies: gstreamer)
install_data('cudafilters-download-model', install_dir: get_option('bindir'), install_mode: 'rwxr-xr-x')

# The plugin and the operation tests, relinked with PTX for Turing. tools/test-gpu builds and runs them.
# turing_kernels defines every symbol of the regular kernels, so the linker skips those archive members.
alias_target('turing',
  shared_module('cudafilters',
    name_prefix: 'libgst',
    objects: plugin.extract_all_objects(recursive: false),
    link_whole: turing_kernels,
    link_args: plugin_link_args,
    dependencies: [operations, gstreamer],
    build_by_default: false),
  executable('test-operations-turing',
    objects: operation_tests.extract_all_objects(recursive: false),
    link_whole: turing_kernels,
    link_with: [support, checked_operations],
    dependencies: [testing, gtest, gtest_main],
    build_by_default: false))

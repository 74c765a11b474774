# These tests define kernels of their own, so they are compiled for the checked executor.
test('kernel-contract',
  executable('test-kernel-contract', 'contract_test.cpp', checked_executor_sources,
    cpp_args: kernel_args + ['-DCF_TARGET=on_checked', '-DCF_CHECKED'],
    dependencies: [operations, gtest, gtest_main],
    override_options: ['optimization=1']),
  protocol: 'gtest', suite: 'operations')

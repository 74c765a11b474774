// The gst-check suite. GST_CHECKS=test_name selects tests, and CUDAFILTERS_CHECK_BACKEND=cuda the GPU.
#include <cstdlib>
#include <span>

#include "fixture.h"
#include "support/face_model.h"

namespace cudafilters::check {
namespace {

constexpr int kSkipExitCode = 77;

bool is_backend_available() {
  const Owned<GstElement> element(gst_element_factory_make("cudablur", nullptr));
  if (!element) return true;  // The tests report the missing plugin as failures.
  gst_util_set_object_arg(G_OBJECT(element.get()), "backend", get_backend().c_str());
  const GstStateChangeReturn result = gst_element_set_state(element.get(), GST_STATE_PAUSED);
  gst_element_set_state(element.get(), GST_STATE_NULL);
  return result != GST_STATE_CHANGE_FAILURE;
}

Suite* create_suite() {
  Suite* suite = suite_create("cudafilters");
  const auto add_test_case = [&](const char* name, void (*add_tests)(TCase*)) {
    TCase* test_case = tcase_create(name);
    add_tests(test_case);
    suite_add_tcase(suite, test_case);
  };
  add_test_case("states", add_state_tests);
  add_test_case("caps", add_caps_tests);
  add_test_case("events", add_event_tests);
  add_test_case("allocation", add_allocation_tests);
  add_test_case("metas", add_meta_tests);
  return suite;
}

int run_suite() {
  if (get_backend() == "cuda" && !is_backend_available()) {
    const bool is_gpu_required = g_strcmp0(g_getenv("CUDAFILTERS_REQUIRE_GPU"), "1") == 0;
    g_print("%s - backend=cuda is unavailable\n", is_gpu_required ? "not ok" : "skip");
    return is_gpu_required ? EXIT_FAILURE : kSkipExitCode;
  }
  SRunner* runner = srunner_create(create_suite());
  srunner_set_fork_status(runner, CK_NOFORK);  // A CUDA context does not survive fork().
  srunner_run_all(runner, CK_NORMAL);

  // tools/test counts these lines.
  const int test_count = srunner_ntests_run(runner);
  TestResult** results = srunner_results(runner);
  for (TestResult* result : std::span(results, test_count))
    g_print("%s - %s:%d\n", tr_rtype(result) == CK_PASS ? "ok" : "not ok", tr_lfile(result), tr_lno(result));
  std::free(results);

  const bool has_passed = test_count > 0 && srunner_ntests_failed(runner) == 0;
  srunner_free(runner);
  return has_passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace cudafilters::check

int main(int argc, char** argv) {
  const cudafilters::test::DefaultFaceModel face_model;
  gst_check_init(&argc, &argv);
  // --gst-plugin-load never releases its reference to the plugin. This pointer keeps the plugin reachable
  // after gst_deinit(), so that LeakSanitizer does not report it.
  [[maybe_unused]] static GstPlugin* volatile plugin =
      gst_registry_find_plugin(gst_registry_get(), "cudafilters");
  return cudafilters::check::run_suite();
}

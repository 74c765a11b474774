// cudafilters-transcode: runs a video filter between any input and a file, and keeps the other tracks.
#include <clocale>
#include <csignal>
#include <filesystem>

#include "output_file.h"
#include "transcoder.h"

namespace transcode {
namespace {

constexpr int kInterruptedStatus = 130;

std::atomic<bool> is_signalled = false;

void check_output_differs(const std::string& input, const std::string& output) {
  const Owned<gchar> uri_path(g_filename_from_uri(input.c_str(), nullptr, nullptr));
  std::error_code ignored;
  if (std::filesystem::equivalent(input == "-" ? "/dev/stdin"
                                  : uri_path   ? uri_path.get()
                                               : input,
                                  output, ignored))
    throw Error("The output would overwrite " + input);
}

// Streaming threads may outlive this call, so what they use is static.
int run_program(char** argv) {
  static const Options options = parse_options(argv);
  check_output_differs(options.input, options.output);
  for (const Assignment& input : options.extra_inputs) check_output_differs(input.value, options.output);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    // nohup's setting stays.
    if (std::signal(number, [](int /*number*/) { is_signalled = true; }) == SIG_IGN && number == SIGHUP)
      std::signal(number, SIG_IGN);
  }
  std::signal(SIGPIPE, SIG_IGN);

  std::optional<OutputFile> file;
  if (!options.output.empty()) file.emplace(options.output);
  static Transcoder transcoder(options, file ? file->get_temporary_path() : "");
  const Transcoder::Result result = transcoder.run(is_signalled);
  if (file) {
    file->commit();
    print_notice(std::format("Wrote {}{}", options.output,
                             result == Transcoder::Result::kComplete ? "" : ", which ends early"));
  }
  transcoder.shut_down();
  if (result == Transcoder::Result::kInterrupted) return kInterruptedStatus;
  return result == Transcoder::Result::kComplete ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace transcode

int main(int /*argc*/, char** argv) {
  std::setlocale(LC_CTYPE, "");
  int status = EXIT_FAILURE;
  try {
    status = transcode::run_program(argv);
  } catch (const std::exception& error) {
    transcode::print_notice(std::format("Error: {}", error.what()));
  }
  // Runs no static destructors, since streaming threads may still be running.
  std::_Exit(status);
}

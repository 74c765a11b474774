// The benchmarks' command-line parsing and error reporting.
#pragma once

#include <glib.h>

#include <clocale>
#include <format>
#include <functional>
#include <iostream>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace cudafilters::bench {

struct Flag {
  const char* name;  // Without the leading "--"
  const char* description;
  gboolean* is_set;
};

struct CommandLine {
  const char* operand_syntax;
  const char* summary;
  std::vector<Flag> flags;
  // If set, removes a library's own options from argv, after `flags` are parsed.
  void (*parse_library_options)(int* argc, char** argv) = nullptr;
};

// Parses argv and calls run(operands), with the operands joined by spaces. Returns the exit status: 0 on
// success, 1 if `run` throws, and 2 on a usage error.
inline int run_main(int argc, char** argv, const CommandLine& command_line,
                    const std::function<void(const std::string&)>& run) try {
  // GLib prints --help in the locale's character set.
  std::setlocale(LC_CTYPE, "");
  std::vector<GOptionEntry> entries;
  for (const Flag& flag : command_line.flags) {
    entries.push_back({.long_name = flag.name,
                       .arg = G_OPTION_ARG_NONE,
                       .arg_data = flag.is_set,
                       .description = flag.description});
  }
  entries.emplace_back();  // The terminator
  const std::unique_ptr<GOptionContext, decltype(&g_option_context_free)> context(
      g_option_context_new(command_line.operand_syntax), g_option_context_free);
  g_option_context_set_summary(context.get(), command_line.summary);
  g_option_context_add_main_entries(context.get(), entries.data(), nullptr);
  g_option_context_set_ignore_unknown_options(context.get(), TRUE);
  if (GError* error = nullptr; !g_option_context_parse(context.get(), &argc, &argv, &error)) {
    std::cerr << error->message << '\n';
    g_error_free(error);
    return 2;
  }
  if (command_line.parse_library_options != nullptr) command_line.parse_library_options(&argc, argv);

  std::string operands;
  for (const std::string argument : std::span(argv + 1, argc - 1)) {
    if (argument.starts_with('-')) {
      std::cerr << std::format("Unknown option {}. Run with --help for the options.\n", argument);
      return 2;
    }
    operands += (operands.empty() ? "" : " ") + argument;
  }
  run(operands);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

}  // namespace cudafilters::bench

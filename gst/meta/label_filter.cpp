#include "meta/label_filter.h"

#include <algorithm>
#include <format>

#include "core/error.h"

namespace cudafilters {
namespace {

// Removes surrounding white space, and the byte order mark that starts some label files. `text` is UTF-8.
std::string_view trim(std::string_view text) {
  const auto is_blank = [](const char* character) {
    constexpr gunichar kByteOrderMark = 0xfeff;
    return g_unichar_isspace(g_utf8_get_char(character)) || g_utf8_get_char(character) == kByteOrderMark;
  };
  const char* begin = text.begin();
  const char* end = text.end();
  while (begin < end && is_blank(begin)) begin = g_utf8_next_char(begin);
  while (begin < end && is_blank(g_utf8_prev_char(end))) end = g_utf8_prev_char(end);
  return {begin, end};
}

std::string normalize_label(std::string_view label) {
  if (label.empty()) return {};
  const Owned<gchar> valid_utf8(g_utf8_make_valid(label.begin(), std::ssize(label)));
  const Owned<gchar> folded(g_utf8_casefold(valid_utf8.get(), -1));
  return std::string(trim(folded.get()));
}

bool remove_delimiters(std::string_view& text, char opening, char closing) {
  if (text.size() < 2 || text.front() != opening || text.back() != closing) return false;
  text = trim(text.substr(1, text.size() - 2));
  return true;
}

// Splits at commas and line breaks outside double quotes.
std::vector<std::string_view> split_entries(std::string_view list) {
  std::vector<std::string_view> entries;
  bool is_quoted = false;
  size_t begin = 0;
  for (size_t i = 0; i <= list.size(); ++i) {
    if (i < list.size() && list[i] == '"') is_quoted = !is_quoted;
    if (i < list.size() && (is_quoted || !std::string_view(",\r\n").contains(list[i]))) continue;
    entries.push_back(trim(list.substr(begin, i - begin)));
    begin = i + 1;
  }
  return entries;
}

std::string_view remove_type_prefix(std::string_view text) {
  constexpr std::string_view kPrefix = "(string)";
  return text.starts_with(kPrefix) ? trim(text.substr(kPrefix.size())) : text;
}

}  // namespace

LabelFilter::LabelFilter(std::string_view text) {
  const auto make_error = [&] {
    return Error(std::format("roi-types must list labels as face,person or <face,person>, not {}", text));
  };
  const std::string normalized = normalize_label(text);
  if (normalized.empty()) return;
  std::string_view list = remove_type_prefix(normalized);
  const bool is_bracketed = remove_delimiters(list, '<', '>') || remove_delimiters(list, '{', '}');
  for (std::string_view entry : split_entries(list)) {
    entry = remove_type_prefix(entry);
    std::string label(entry);
    if (remove_delimiters(entry, '"', '"')) {
      label = entry;
      // Outside brackets, "face,person" could be one label or two.
      if (label.contains('"') || (label.contains(',') && !is_bracketed)) throw make_error();
      std::erase(label, '\\');  // GStreamer escapes spaces
    } else if (entry.find_first_of("<>{}[];|\"\\") != std::string_view::npos || entry.starts_with('\'') ||
               entry.starts_with('(')) {
      throw make_error();
    }
    if (!label.empty()) labels_.push_back(label);
  }
  // An empty list could mean every label or none.
  if (labels_.empty()) throw make_error();
}

bool LabelFilter::matches(GQuark label) const {
  return labels_.empty() ||
         (label != 0 &&
          std::ranges::find(labels_, normalize_label(g_quark_to_string(label))) != labels_.end());
}

}  // namespace cudafilters

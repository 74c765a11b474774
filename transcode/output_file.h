// Writes to a temporary file beside the output, so that a failure leaves an existing output intact.
#pragma once

#include <filesystem>
#include <string>

namespace transcode {

class OutputFile {
 public:
  // Throws Error if `path` cannot be written.
  explicit OutputFile(const std::string& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  // Deletes the temporary file unless commit() has renamed it.
  ~OutputFile();

  const std::string& get_temporary_path() const { return temporary_path_; }
  void commit();

 private:
  std::filesystem::path path_;
  std::string temporary_path_;
};

}  // namespace transcode

#include "output_file.h"

#include <fcntl.h>
#include <unistd.h>

#include "gst_util.h"

namespace transcode {

namespace fs = std::filesystem;

OutputFile::OutputFile(const std::string& path)
    : path_(fs::weakly_canonical(fs::absolute(path))),
      temporary_path_(path_.parent_path() / ".cudafilters-XXXXXX") {
  const fs::file_status existing = fs::status(path_);
  if (fs::exists(existing) && !fs::is_regular_file(existing))
    throw Error(std::format("Cannot write {}: it is not a regular file", path));
  const bool is_read_only = fs::exists(existing) && access(path_.c_str(), W_OK) != 0;
  const int mode = fs::exists(existing) ? static_cast<int>(existing.permissions()) : 0666;
  const int descriptor = is_read_only ? -1 : g_mkstemp_full(temporary_path_.data(), O_WRONLY, mode);
  if (descriptor < 0) throw Error(std::format("Cannot write {}: {}", path, g_strerror(errno)));
  close(descriptor);
}

OutputFile::~OutputFile() { unlink(temporary_path_.c_str()); }

void OutputFile::commit() { fs::rename(temporary_path_, path_); }

}  // namespace transcode

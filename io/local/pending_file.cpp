#include "io/local/pending_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <random>

#include "base/units.hpp"
#include "forebay/error.hpp"

namespace forebay {

namespace fs = std::filesystem;

fs::path hidden_beside(const fs::path& output) {
  std::random_device random;
  return fs::absolute(output).parent_path() /
         fmt::format(".forebay-{:08x}{:08x}", random(), random());
}

void rename_output(const fs::path& from, const fs::path& to, bool may_replace) {
  if (::renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(),
                  may_replace ? 0 : RENAME_NOREPLACE) == 0)
    return;
  // Some network file systems know no flags.
  if (errno == EINVAL && ::access(to.c_str(), F_OK) == 0) errno = EEXIST;
  if (errno == ENOENT && ::rename(from.c_str(), to.c_str()) == 0) return;
  throw Error(
      fmt::format("{}: cannot put the output there: {}; name another", to.string(), errno_text()));
}

PendingFile::PendingFile(fs::path output)
    : output_(std::move(output)),
      hidden_(hidden_beside(output_)),
      file_(::open(hidden_.parent_path().c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666)) {
  if (file_) return;
  file_ = UniqueFd(::open(hidden_.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666));
  if (!file_) fail(errno);
  is_named_ = true;
}

PendingFile::~PendingFile() {
  if (is_named_) ::unlink(hidden_.c_str());
}

void PendingFile::append(Bytes bytes) {
  buffer_ += as_text(bytes);
  if (buffer_.size() >= kMiB) flush();
}

void PendingFile::flush() {
  if (const int code = write_at(fd(), written_bytes_, as_bytes(buffer_)); code != 0) fail(code);
  written_bytes_ += buffer_.size();
  buffer_.clear();
}

void PendingFile::sync() {
  flush();
  if (::fsync(fd()) != 0) fail(errno);
}

void PendingFile::publish(const fs::path& name, bool may_replace) {
  const std::string self = fmt::format("/proc/self/fd/{}", fd());
  if (!is_named_ &&
      ::linkat(AT_FDCWD, self.c_str(), AT_FDCWD, hidden_.c_str(), AT_SYMLINK_FOLLOW) != 0)
    fail(errno);
  is_named_ = true;
  rename_output(hidden_, name, may_replace);
  is_named_ = false;
}

void PendingFile::fail(int code) const {
  throw Error(
      fmt::format("{}: cannot write it: {}; name an output in a writable directory with room",
                  output_.string(), errno_text(code)));
}

}  // namespace forebay

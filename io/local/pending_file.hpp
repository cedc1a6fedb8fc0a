#pragma once

#include <filesystem>
#include <string>

#include "base/posix.hpp"
#include "base/text.hpp"

namespace forebay {

// A file that appears under its name whole, or not at all. Until then it has no name, so that even
// kill -9 leaves nothing; or a hidden one, on a file system that cannot do that. Failures throw
// Error.
class PendingFile {
 public:
  // It lies beside `output`, which messages name.
  explicit PendingFile(std::filesystem::path output);
  ~PendingFile();

  [[nodiscard]] int fd() const { return file_.get(); }
  [[nodiscard]] std::uint64_t size() const { return written_bytes_ + buffer_.size(); }

  void append(Bytes bytes);
  void flush();
  // Makes it durable. Sync all files of a set before publishing any, so that they appear together.
  void sync();
  void publish(const std::filesystem::path& name, bool may_replace);

 private:
  [[noreturn]] void fail(int code) const;

  std::filesystem::path output_;
  std::filesystem::path hidden_;
  bool is_named_ = false;
  UniqueFd file_;
  std::string buffer_;
  std::uint64_t written_bytes_ = 0;
};

// A new, hidden name beside `output`.
std::filesystem::path hidden_beside(const std::filesystem::path& output);

// Renames atomically. Throws Error.
void rename_output(const std::filesystem::path& from, const std::filesystem::path& to,
                   bool may_replace);

}  // namespace forebay

#include "frontends/cli/output_file.hpp"

#include <fmt/core.h>

#include "base/posix.hpp"
#include "forebay/error.hpp"

namespace forebay::cli {

OutputFile::OutputFile(std::filesystem::path path, const std::filesystem::path& dataset_file)
    : path_(std::move(path)) {
  std::error_code absent;
  if (std::filesystem::equivalent(path_, dataset_file, absent)) {
    throw OptionError(
        fmt::format("{} is the dataset itself; name another file for the output", path_.string()));
  }
  file_.reset(std::fopen(path_.c_str(), "wbe"));
  if (!file_) fail();
}

void OutputFile::write(std::span<const std::byte> bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size()) fail();
}

void OutputFile::close() {
  if (std::fclose(file_.release()) != 0) fail();
}

void OutputFile::fail() const {
  throw Error(fmt::format("{}: cannot write it: {}; name a file in a writable directory with room",
                          path_.string(), errno_text()));
}

}  // namespace forebay::cli

#include "frontends/cli/common/output_file.hpp"

#include <fmt/core.h>

#include "base/posix.hpp"
#include "forebay/error.hpp"

namespace forebay::cli {

void require_other_than(const Format& dataset, const std::filesystem::path& output) {
  std::error_code absent;
  if (!std::filesystem::exists(output, absent)) return;
  for (const FileSet* const files : dataset.file_sets()) {
    for (std::size_t file = 0; file < files->size(); ++file) {
      if (!std::filesystem::equivalent(output, files->path(file), absent)) continue;
      throw OptionError(fmt::format("{} is the dataset itself; name another file for the output",
                                    output.string()));
    }
  }
}

OutputFile::OutputFile(std::filesystem::path path)
    : path_(std::move(path)), file_(std::fopen(path_.c_str(), "wbe"), std::fclose) {
  if (!file_) fail();
}

void OutputFile::write(std::span<const std::byte> bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size()) fail();
}

void OutputFile::flush() {
  if (std::fflush(file_.get()) != 0) fail();
}

void OutputFile::close() {
  if (std::fclose(file_.release()) != 0) fail();
}

void OutputFile::fail() const {
  throw Error(fmt::format("{}: cannot write it: {}; name a file in a writable directory with room",
                          path_.string(), errno_text()));
}

}  // namespace forebay::cli

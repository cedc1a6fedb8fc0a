#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>

#include "formats/format.hpp"

namespace forebay::cli {

// Throws OptionError if `output` is one of a dataset's files.
void require_other_than(const Format& dataset, const std::filesystem::path& output);

// A file that the user asked for, with every write checked. Failures throw Error.
class OutputFile {
 public:
  explicit OutputFile(std::filesystem::path path);

  void write(std::span<const std::byte> bytes);
  void flush();
  void close();

 private:
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

}  // namespace forebay::cli

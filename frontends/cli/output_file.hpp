#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>

namespace forebay::cli {

// A file that the user asked for, with every write checked. Failures throw Error.
class OutputFile {
 public:
  // Refuses to overwrite `dataset_file`.
  OutputFile(std::filesystem::path path, const std::filesystem::path& dataset_file);

  void write(std::span<const std::byte> bytes);
  void close();

 private:
  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  std::unique_ptr<std::FILE, Close> file_;
};

}  // namespace forebay::cli

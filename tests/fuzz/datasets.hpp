#pragma once

#include <map>

#include "base/posix.hpp"
#include "formats/copies/unpacked.hpp"
#include "formats/format.hpp"
#include "formats/index/index.hpp"
#include "tests/fuzz/target.hpp"

// For the targets that read datasets. The first part of their inputs is a byte of flags, and then
// options that say how to read, as lines of "name=value".
namespace forebay::fuzz {

enum Flag : unsigned {
  kSkip = 1,
  kBalanced = 2,
  kDeflate = 4,   // The files are compressed before they are read.
  kVerbatim = 8,  // Nothing is framed, and no checksum is mended.
  kShards = 16,   // The records are in two files.
};

inline std::string reading(unsigned flags = 0, const std::string& options = "") {
  return static_cast<char>(flags) + options;
}
inline bool has(const Parts& parts, Flag flag) { return (parts[0].c_str()[0] & flag) != 0; }

using Files = std::map<std::string, std::string>;  // By name.

// If a dataset has this file, the option `classes` names it.
inline constexpr const char* kClassesFile = ".classes";

// The parts from `first` on, each framed, as one file or two.
Files shards_of(const Parts& parts, std::size_t first, const std::string& extension,
                std::string (*frame)(const std::string& payload));

// What `program` writes to the file `path`, with a format's own library. Empty without a Python.
std::string written_by_python(const std::string& program);

// Keeps one unpacked copy, in memory.
class MemoryCopies final : public CopyStore {
 public:
  std::unique_ptr<File> find(const Source::Identity& original) override;
  std::unique_ptr<File> create(const Source::Identity& original) override;
  [[nodiscard]] std::string remedy(std::string_view /*without_copy*/) const override { return ""; }

  [[nodiscard]] std::string content() const;
  void replace(const std::string& content);

 private:
  UniqueFd file_;
};

// In place of all that `directory` held.
void put_files(const fs::path& directory, const Files& files);

// Reads on the calling thread, which keeps an input's coverage the same from run to run.
const IoSetup& inline_io();

// With inline_io().
std::unique_ptr<Format> open_quietly(const fs::path& name, const Options& options, Notes& notes,
                                     CopyStore& copies);

// Cuts the dataset into blocks, and decodes its records. What a batch relies on is checked.
void read_records(const Format& format, const Index& index, const Decoder& decoder);

// Opens, indexes, surveys and decodes. `name` is one of the files, or empty for all.
void read_dataset(const Parts& parts, Files files, const std::string& name = "");

}  // namespace forebay::fuzz

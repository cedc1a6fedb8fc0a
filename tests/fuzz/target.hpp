#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/units.hpp"
#include "tests/support/format_files.hpp"

// What scripts/fuzz runs under libFuzzer.
namespace forebay::fuzz {

namespace fs = std::filesystem;

// An input is cut into parts at a separator, so that it can stand for several files or records.
using Parts = std::vector<std::string>;

struct Target {
  std::string_view name;
  std::vector<Parts> (*seeds)();
  // An Error is a right answer; any other exception is a finding. There is one part at least.
  void (*run)(const Parts& parts);
};

extern const Target kCache, kFolders, kHub, kImages, kLevelDb, kLmdb, kNpy, kRecordIo, kSettings,
    kTar, kText, kTfRecord;

// This process's own, in $TMPDIR.
const fs::path& folder();

// Runs `action` with no files but those in folder(), whatever paths an input names.
void confined(const std::function<void()>& action);

// Ends the process with a finding, unless it holds.
void expect(bool holds, const char* what);

// Empty if there are too few.
inline std::string part(const Parts& parts, std::size_t number) {
  return number < parts.size() ? parts[number] : "";
}

// Overwrites bytes that are there.
template <class Number>
void store(std::string& bytes, std::size_t offset, Number number) {
  bytes.replace(offset, sizeof number, test::stored<Number>({number}));
}

}  // namespace forebay::fuzz

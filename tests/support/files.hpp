#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "base/notes.hpp"
#include "forebay/error.hpp"

// Skips a test for want of something that this machine lacks; but CI must lack nothing.
#define SKIP_UNLESS(available, what)                                    \
  if (!(available)) {                                                   \
    ASSERT_EQ(std::getenv("CI"), nullptr) << "CI must have " << (what); \
    GTEST_SKIP() << "this machine lacks " << (what);                    \
  }

namespace forebay::test {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

// On a real disk by default, where O_DIRECT checks alignment.
class TempDirectory {
 public:
  explicit TempDirectory(const fs::path& parent = "/var/tmp");
  TempDirectory(const TempDirectory&) = delete;
  TempDirectory& operator=(const TempDirectory&) = delete;
  ~TempDirectory();

  [[nodiscard]] const fs::path& path() const { return path_; }
  fs::path operator/(const fs::path& name) const { return path_ / name; }

 private:
  fs::path path_;
};

// Keeps warnings off the tests' output.
class QuietNotes final : public Notes {
 public:
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  void show(const std::string& warning) override;
  mutable std::mutex mutex_;
  std::vector<std::string> warnings_;
};

std::string random_bytes(std::mt19937_64& random, std::size_t size);
std::string as_string(std::span<const std::byte> bytes);
std::string read_file(const fs::path& path);
void write_file(const fs::path& path, const std::string& content);
void overwrite(const fs::path& path, std::uint64_t offset, const std::string& bytes);
void flip_bit(const fs::path& path, std::uint64_t offset);

// Recursively, sorted; all of them, or those with this extension.
std::vector<fs::path> files_under(const fs::path& directory, const std::string& extension = "");
std::uint64_t bytes_under(const fs::path& directory);

// Whether memory may be bound to NUMA node 0, and it has some free. Neither is up to us, even in
// CI; the tests in a guest cover the same ground.
bool can_use_node_0();

// Of this one file.
void drop_cached_pages(const fs::path& path);
std::uint64_t cached_bytes(const fs::path& path);

// For checks that pages stay cached. The kernel may evict any at any time, which spoils a try now
// and then; a fault of ours spoils them all.
template <class Check>
bool holds_on_some_try(Check check) {
  for (int tries = 0; tries < 20; ++tries) {
    if (check()) return true;
  }
  return false;
}

// The message of the `Kind` that `action` must throw.
template <class Kind, class Action>
std::string message_of(Action action) {
  try {
    action();
  } catch (const Kind& error) {
    return error.what();
  }
  ADD_FAILURE() << "nothing was thrown";
  return "";
}

}  // namespace forebay::test

#pragma once

#include <unistd.h>

#include <map>

#include "base/url.hpp"
#include "io/find_files.hpp"
#include "io/remote/remote_store.hpp"
#include "tests/support/process.hpp"

namespace forebay::test {

// A home of its own, and none of the user's variables for AWS or for proxies.
class AwsEnvironmentTest : public ::testing::Test {
 protected:
  AwsEnvironmentTest() {
    std::vector<std::string> names;
    for (char** entry = environ; *entry != nullptr; ++entry)
      names.emplace_back(*entry, std::string_view(*entry).find('='));
    for (const std::string& name : names) {
      if (name.starts_with("AWS_") || lower_case(name).ends_with("_proxy")) set(name, nullptr);
    }
    set("AWS_EC2_METADATA_DISABLED", "true");
    set("HOME", home_.path().c_str());
    fs::create_directory(home_ / ".aws");
  }

  ~AwsEnvironmentTest() override {
    for (const auto& [name, value] : before_)
      value ? ::setenv(name.c_str(), value->c_str(), 1) : ::unsetenv(name.c_str());
  }

  // Null unsets it.
  void set(const std::string& name, const char* value) {
    const char* const old = std::getenv(name.c_str());
    before_.emplace(name, old == nullptr ? std::nullopt : std::optional<std::string>(old));
    value == nullptr ? ::unsetenv(name.c_str()) : ::setenv(name.c_str(), value, 1);
  }

  TempDirectory home_;

 private:
  std::map<std::string, std::optional<std::string>> before_;
};

// experiments/rig/mock_store.py, which describes the flags.
class MockStore {
 public:
  MockStore(const fs::path& root, std::vector<std::string> flags)
      : process_(command(root, std::move(flags))) {
    if (!process_.wait_until([&] { return count("\n") > 0; }))
      throw std::runtime_error("the mock did not start: " + process_.err());
    host_ = "127.0.0.1:" + std::to_string(std::stoi(process_.err()));
  }

  [[nodiscard]] const std::string& host() const { return host_; }

  // In its log.
  [[nodiscard]] std::size_t count(const std::string& text) const {
    const std::string log = process_.err();
    std::size_t found = 0;
    for (std::size_t at = 0; (at = log.find(text, at)) != std::string::npos; ++at) ++found;
    return found;
  }

  bool wait_for(const std::string& text) const {
    return process_.wait_until([&] { return count(text) > 0; });
  }

 private:
  static std::vector<std::string> command(const fs::path& root, std::vector<std::string> flags) {
    const char* const modules = "PYTHONPATH=" FOREBAY_TESTS_DIRECTORY "/../experiments";
    flags.insert(flags.begin(),
                 {"/usr/bin/env", modules, "/usr/bin/python3", "-BSm", "rig.mock_store", root});
    return flags;
  }

  Process process_;
  std::string host_;
};

// Every secret in these tests has this in it.
inline constexpr const char* kSecretMark = "HUSH";

class RemoteStoreTest : public AwsEnvironmentTest {
 protected:
  ~RemoteStoreTest() override { EXPECT_THAT(notes_.all(), Not(Contains(HasSubstr(kSecretMark)))); }

  // In place of any earlier one. Returns its URL, which is also S3's endpoint.
  std::string serve(std::vector<std::string> flags = {}) {
    mock_.emplace(root_.path(), std::move(flags));
    std::string url = "http://" + mock_->host();
    set("AWS_ENDPOINT_URL", url.c_str());
    return url;
  }

  // Returns what it wrote.
  std::string put(const std::string& name, std::size_t size) {
    fs::create_directories((root_ / name).parent_path());
    std::string content = random_bytes(random_, size);
    write_file(root_ / name, content);
    // A second after the one before, as Last-Modified tells no less.
    fs::last_write_time(root_ / name, written_ += std::chrono::seconds(1));
    return content;
  }

  FoundFiles find(const std::string& url) {
    return find_files(without_secrets(url), open_remote_store(url, notes_), notes_);
  }

  // With one read, into memory that is not clean.
  static std::string read_pages(const Source& source) {
    std::string pages(round_up(source.size()), '\xFF');
    const auto reader = source.open_reader();
    reader->submit(0, std::as_writable_bytes(std::span(pages)), 0);
    std::span<const Reader::Finished> finished;
    while (finished.empty()) finished = reader->wait();
    if (finished[0].error) std::rethrow_exception(finished[0].error);
    return pages;
  }

  static std::string padded(std::string content) {
    content.resize(round_up(content.size()));
    return content;
  }

  // Not with EXPECT_EQ, which would print megabytes.
  bool reads_as(const std::string& url, const std::string& content) {
    return read_pages(find(url).files.source()) == padded(content);
  }

  template <class Action>
  static std::string failure_of(Action action) {
    std::string message = message_of<Error>(action);
    EXPECT_THAT(message, Not(HasSubstr(kSecretMark)));
    return message;
  }
  std::string failure_at(const std::string& url) {
    return failure_of([&] { read_pages(find(url).files.source()); });
  }

  TempDirectory root_;
  QuietNotes notes_;
  std::optional<MockStore> mock_;

 private:
  std::mt19937_64 random_{0};
  fs::file_time_type written_ = fs::file_time_type::clock::now();
};

}  // namespace forebay::test

#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

namespace forebay {

// Collects a run's notes and warnings for the user. Each text is kept once, without the secrets of
// any URL in it. Thread-safe.
class Notes {
 public:
  virtual ~Notes() = default;

  // A fallback or a choice: for the report.
  void note(const std::string& text);
  // Something the user should mend: for the report, and shown at once.
  void warn(const std::string& text);
  [[nodiscard]] std::vector<std::string> all() const;

  // Called as a long task, such as indexing, goes on. A `total` of 0 is unknown.
  virtual void progress(std::string_view /*task*/, std::uint64_t /*done*/,
                        std::uint64_t /*total*/) {}

 protected:
  // False if another process has already shown `text` to the user.
  virtual bool is_news(const std::string& /*text*/) { return true; }
  // By default, to standard error.
  virtual void show(const std::string& warning);
  // By default, a note waits for the report.
  virtual void log(const std::string& /*note*/) {}

 private:
  bool add(const std::string& text);

  mutable std::mutex mutex_;
  std::vector<std::string> texts_;
};

// Drops notes and warnings, and forwards only progress. For datasets that are opened internally.
class MutedNotes final : public Notes {
 public:
  explicit MutedNotes(Notes& outer) : outer_(outer) {}

  void progress(std::string_view task, std::uint64_t done, std::uint64_t total) override {
    outer_.progress(task, done, total);
  }

 private:
  void show(const std::string& /*warning*/) override {}

  Notes& outer_;
};

}  // namespace forebay

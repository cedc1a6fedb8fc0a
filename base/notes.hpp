#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

namespace forebay {

// What a run has to tell its user. Each text is kept once. Thread-safe.
class Notes {
 public:
  virtual ~Notes() = default;

  // A fallback or a choice: for the report.
  void note(const std::string& text);
  // Something the user should mend: for the report, and shown at once.
  void warn(const std::string& text);
  [[nodiscard]] std::vector<std::string> all() const;

  // Called as a long task, such as indexing, goes on.
  virtual void progress(std::string_view /*task*/, std::uint64_t /*done*/,
                        std::uint64_t /*total*/) {}

 protected:
  // By default, to standard error.
  virtual void show(const std::string& warning);

 private:
  bool add(const std::string& text);

  mutable std::mutex mutex_;
  std::vector<std::string> texts_;
};

}  // namespace forebay

#pragma once

#include <mutex>

#include "base/notes.hpp"
#include "base/units.hpp"

namespace forebay::cli {

// Notes for a person at standard error: warnings, and a progress bar if it is a terminal.
class Terminal final : public Notes {
 public:
  Terminal();
  ~Terminal() override { clear(); }

  // Cheap enough to call for every batch. One thread at a time.
  void progress(std::string_view task, std::uint64_t done, std::uint64_t total) override;
  // Takes the bar away, before other output.
  void clear();

 private:
  void show(const std::string& warning) override;

  bool is_terminal_;
  Clock::time_point drawn_at_ = Clock::now();
  std::mutex mutex_;
  bool showing_ = false;
};

}  // namespace forebay::cli

#pragma once

#include <array>
#include <atomic>
#include <string>
#include <vector>

#include "base/notes.hpp"
#include "base/posix.hpp"
#include "base/units.hpp"
#include "runtime/serve/counters.hpp"

namespace forebay::preload {

// What the processes of one run share: their counts, their notes, and the blocks they have checked.
// It is memory without a name, and takes no locks, so nothing is left behind or held when one of
// them is killed.
class Session {
 public:
  // Holds address() for the programs under `forebay run`.
  static constexpr const char* kVariable = "FOREBAY_RUN";

  // A new one. Throws Error.
  explicit Session(std::int64_t started_ns);
  // The session that kVariable names; or if that is gone, a new one, which only forks will share.
  static Session join(std::int64_t started_ns);

  [[nodiscard]] std::string address() const;
  [[nodiscard]] std::int64_t started_ns() const { return shared().started_ns; }
  [[nodiscard]] ShimCounters& counters() const { return shared().counters; }
  [[nodiscard]] std::span<std::atomic<std::uint64_t>> checked_seals() const {
    return shared().checked_seals;
  }

  // Whether the text is new, and there was room for it.
  bool add_note(const std::string& text) const;
  [[nodiscard]] std::vector<std::string> notes() const;

 private:
  struct Note {
    std::atomic<std::uint64_t> digest;  // 0 while it is free.
    std::atomic<std::size_t> size;      // 0 until the text is whole.
    std::array<char, 2032> text;
  };
  struct Shared {
    std::int64_t started_ns;
    ShimCounters counters;
    std::array<Note, 64> notes;
    std::array<std::atomic<std::uint64_t>, 1U << 18U> checked_seals;
  };

  explicit Session(Mapping memory) : memory_(std::move(memory)) {}
  [[nodiscard]] Shared& shared() const { return *reinterpret_cast<Shared*>(memory_.data()); }

  UniqueFd file_;
  Mapping memory_;
};

// Notes that go to a session, so that each warning is shown by just one of its processes.
class SessionNotes final : public Notes {
 public:
  // `session` must outlive it.
  explicit SessionNotes(const Session& session) : session_(session) {}

  // One line for a task that keeps the program waiting.
  void progress(std::string_view task, std::uint64_t done, std::uint64_t total) override;

 private:
  bool is_news(const std::string& text) override { return session_.add_note(text); }
  void show(const std::string& warning) override;

  const Session& session_;
  std::string_view task_;
  Clock::time_point task_start_;
  bool has_spoken_ = false;
};

}  // namespace forebay::preload

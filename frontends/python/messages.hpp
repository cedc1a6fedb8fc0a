#pragma once

#include <nanobind/nanobind.h>

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <utility>

#include "base/notes.hpp"

namespace forebay::python {

// Whatever is not UTF-8 is shown escaped.
inline nanobind::object to_text(std::string_view text) {
  return nanobind::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
}

template <class Items, class TextOf = std::identity>
nanobind::list to_texts(const Items& items, TextOf text_of = {}) {
  nanobind::list texts;
  for (const auto& item : items) texts.append(to_text(std::invoke(text_of, item)));
  return texts;
}

// The engine's threads never take the GIL, so its notes and warnings wait here for a Python thread.
class PythonNotes final : public Notes {
 public:
  struct Cancelled {};  // No std::exception, which the engine might take for a fault to go around.

  // Ends a long task at its next report of progress, once nobody waits for it.
  void cancel() { is_cancelled_ = true; }
  void progress(std::string_view task, std::uint64_t done, std::uint64_t total) override {
    if (is_cancelled_ && std::uncaught_exceptions() == 0) throw Cancelled{};
    if (!wants_progress_.exchange(false)) return;
    const std::lock_guard lock(mutex_);
    progress_ = {std::string(task), done, total};
  }

  // With the GIL: calls show(task, done, total), if a task has moved on since the last call.
  void tell_progress(nanobind::handle show) {
    std::unique_lock lock(mutex_);
    const std::optional<Progress> progress = std::exchange(progress_, std::nullopt);
    lock.unlock();
    wants_progress_ = true;
    if (progress) show(to_text(progress->task), progress->done, progress->total);
  }

  // With the GIL: hands what has come to `warnings` and `logging`, and throws what those raise.
  void deliver_notes() {
    while (has_news_) {
      std::unique_lock lock(mutex_);
      if (news_.empty()) return;
      const auto [function, text] = std::move(news_.front());
      news_.erase(news_.begin());
      has_news_ = !news_.empty();
      lock.unlock();
      nanobind::module_::import_("forebay._messages").attr(function)(to_text(text));
    }
  }

 private:
  struct Progress {
    std::string task;
    std::uint64_t done;
    std::uint64_t total;
  };

  void show(const std::string& warning) override { keep("warn", warning); }
  void log(const std::string& note) override { keep("note", note); }
  void keep(const char* function, const std::string& text) {
    const std::lock_guard lock(mutex_);
    news_.emplace_back(function, text);
    has_news_ = true;
  }

  std::atomic<bool> is_cancelled_ = false;
  std::atomic<bool> has_news_ = false;
  std::atomic<bool> wants_progress_ = true;
  std::mutex mutex_;
  std::optional<Progress> progress_;
  std::vector<std::pair<const char*, std::string>> news_;
};

}  // namespace forebay::python

#include "runtime/pipeline/watermarks.hpp"

namespace forebay {

void Watermarks::set_ready(std::uint64_t draw) {
  if (draw == ready()) return;
  const std::lock_guard lock(mutex_);
  ready_ = draw;
  more_ready_.notify_all();
}

void Watermarks::fail(std::exception_ptr error) {
  const std::lock_guard lock(mutex_);
  error_ = std::move(error);
  more_ready_.notify_all();
}

void Watermarks::wait_for_ready(std::uint64_t draw) {
  std::unique_lock lock(mutex_);
  more_ready_.wait(lock, [&] { return ready_ > draw || error_ || stopped_; });
  throw_if_stopped();
  if (ready_ <= draw) std::rethrow_exception(error_);
}

void Watermarks::add_gathered(std::uint64_t first_draw, std::uint64_t end_draw) {
  if (first_draw == end_draw) return;
  const std::lock_guard lock(mutex_);
  const std::uint64_t before = gathered_;
  if (first_draw != before) {
    gathered_early_.emplace(first_draw, end_draw);
    return;
  }
  while (auto next = gathered_early_.extract(end_draw)) end_draw = next.mapped();
  gathered_ = end_draw;
  if (before < awaited_ && awaited_ <= end_draw) more_gathered_.notify_one();
}

void Watermarks::wait_for_gathered(std::uint64_t end_draw) {
  std::unique_lock lock(mutex_);
  awaited_ = end_draw;
  more_gathered_.wait(lock, [&] { return gathered_ >= end_draw || stopped_; });
  throw_if_stopped();
}

void Watermarks::stop() {
  const std::lock_guard lock(mutex_);
  stopped_ = true;
  more_ready_.notify_all();
  more_gathered_.notify_all();
}

}  // namespace forebay

#pragma once

#include "forebay/error.hpp"
#include "frontends/python/messages.hpp"
#include "frontends/python/patience.hpp"

namespace forebay::python {

// Python's hold on something of the engine's, which is for one thread at a time, may be slow to
// open or to close, and does not survive a fork. Called with the GIL held.
template <class Thing>
class Guarded {
  struct Shared {
    std::unique_ptr<Thing> thing;
    std::timed_mutex turn;
  };

 public:
  // Exclusive access to the thing, for as long as the Turn lives.
  class Turn {
   public:
    Thing* operator->() const { return shared_->thing.get(); }

   private:
    friend class Guarded;
    explicit Turn(std::shared_ptr<Shared> shared)
        : shared_(std::move(shared)), lock_(shared_->turn, std::try_to_lock) {
      if (!lock_)
        wait_until([&](Clock::duration patience) { return lock_.try_lock_for(patience); });
    }

    std::shared_ptr<Shared> shared_;
    std::unique_lock<std::timed_mutex> lock_;
  };

  // `open` takes the notes to use, and must own all else that it needs. `show` gets its progress.
  template <class Open>
  Guarded(nanobind::handle show, const Open& open) {
    try {
      interruptibly([shared = shared_, notes = notes_, open] { shared->thing = open(notes); },
                    [&] {
                      deliver_notes();
                      notes_->tell_progress(show);
                    });
    } catch (...) {
      notes_->cancel();
      close();
      throw;
    }
  }
  Guarded(const Guarded&) = delete;
  Guarded& operator=(const Guarded&) = delete;
  ~Guarded() { close(); }

  void close() noexcept {
    if (!shared_) return;
    if (!is_inherited()) return dispose_of(std::move(shared_));
    // Forgotten, since its destructor would wait for threads that are not here.
    std::construct_at(&shared_);
  }

  [[nodiscard]] bool is_inherited() const { return forks_at_birth_ != fork_count(); }
  [[nodiscard]] Turn take_turn() const { return Turn(usable()); }

  // For work that may block. It gets the thing, and must own all else that it needs.
  template <class Work>
  void run_interruptibly(const Work& work) const {
    interruptibly(
        [shared = usable(), work] {
          const std::lock_guard lock(shared->turn);
          work(*shared->thing);
        },
        [&] { deliver_notes(); });
  }
  // Like run_interruptibly(), for work that returns a value.
  template <class Work>
  [[nodiscard]] auto compute_interruptibly(const Work& work) const {
    const auto result = std::make_shared<std::invoke_result_t<Work, Thing&>>();
    run_interruptibly([result, work](Thing& thing) { *result = work(thing); });
    return std::move(*result);
  }

  // Passes on the notes and warnings that have come. Hold no Turn meanwhile, as their handlers
  // may use the thing.
  void deliver_notes() const {
    if (!is_inherited()) notes_->deliver_notes();
  }

 private:
  [[nodiscard]] const std::shared_ptr<Shared>& usable() const {
    if (is_inherited()) {
      throw Error(
          "an epoch does not survive fork(); start another loop in this process, or give worker "
          "processes a forebay.Dataset");
    }
    if (!shared_) throw Error("this loader is closed; make another");
    return shared_;
  }

  unsigned forks_at_birth_ = fork_count();
  std::shared_ptr<PythonNotes> notes_ = std::make_shared<PythonNotes>();
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

}  // namespace forebay::python

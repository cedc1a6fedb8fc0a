#pragma once

#include <filesystem>
#include <mutex>

#include "frontends/preload/protocol.hpp"
#include "frontends/preload/session.hpp"
#include "runtime/serve/overlays.hpp"
#include "runtime/serve/served_dataset.hpp"

namespace forebay::preload {

// What a process's datasets share: the options, the session, the overlays and `dram`. Thread-safe.
class Process {
 public:
  // A dataset that is opened at its first use in each process. Guarded by lock().
  struct LazyDataset {
    std::shared_ptr<ServedDataset> dataset;
    bool has_failed = false;

    [[nodiscard]] bool needs_opening() const {
      return !has_failed && (!dataset || dataset->is_inherited());
    }
  };
  using Lock = std::unique_lock<std::mutex>;

  // Throws OptionError.
  Process(const Greeting& greeting, const Session& session);

  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] const std::vector<std::filesystem::path>& roots() const { return roots_; }
  [[nodiscard]] const Session& session() const { return session_; }
  [[nodiscard]] Overlays& overlays() { return overlays_; }

  // For short stretches only, since a fork waits for it.
  [[nodiscard]] Lock lock() { return Lock(mutex_); }

  // A Setup with all filled in but how to open the dataset.
  [[nodiscard]] ServedDataset::Setup setup(const Options& options);
  // The dataset, made by `open` if need be. Null, after one warning, if that throws. `lock`
  // is let go of meanwhile.
  template <class Open>
  std::shared_ptr<ServedDataset> dataset_in(LazyDataset& served, Lock& lock, Open open) {
    return served.needs_opening() ? open_in(served, lock, open) : served.dataset;
  }

  // The counter for the bytes that the program gets from `hold`.
  [[nodiscard]] ShimCounters::Count& count_for(const BlockServer::Hold& hold) const;

  void note(const std::string& text) const { SessionNotes(session_).note(text); }
  void warn(const std::string& text) const { SessionNotes(session_).warn(text); }
  // Runs `action`; or, if that throws, warns and returns `fallback`.
  template <class Action, class Result = int>
  Result attempt(const Action& action, Result fallback = {}) const noexcept {
    try {
      if constexpr (!std::is_void_v<decltype(action())>)
        return action();
      else
        action();
    } catch (const std::exception& error) {
      warn_of_fallback(error);
    }
    return fallback;
  }

  void before_fork();
  void after_fork_in_parent();
  void after_fork_in_child();
  // Waits until the blocks that have been read are sealed.
  void before_exit();

 private:
  using Open = std::function<std::shared_ptr<ServedDataset>()>;
  std::shared_ptr<ServedDataset> open_in(LazyDataset& served, Lock& lock, const Open& open);
  [[nodiscard]] std::vector<std::shared_ptr<ServedDataset>> open_datasets();
  void warn_of_fallback(const std::exception& error) const noexcept;

  Options options_;
  std::vector<std::filesystem::path> roots_;
  const Session& session_;
  Overlays overlays_;
  std::mutex mutex_;
  std::mutex opening_;  // Held while a dataset is indexed, which may take minutes.
  std::vector<std::weak_ptr<ServedDataset>> datasets_;
};

}  // namespace forebay::preload

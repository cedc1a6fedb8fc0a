#pragma once

#include <sys/types.h>

#include <condition_variable>
#include <future>
#include <list>
#include <thread>

#include "base/posix.hpp"
#include "forebay/options.hpp"
#include "formats/computed/record.hpp"
#include "formats/computed/throttle.hpp"

namespace forebay::computed {

// Has other processes compute runs of records. Thread-safe.
//
// A worker reads a Request from its socket, and answers with each record in turn: its Times, and
// then its bytes. It ends when its socket does.
class Workers {
 public:
  struct Process {
    UniqueFd socket;
    pid_t pid;
  };

  struct Request {
    std::uint64_t first;
    std::uint64_t count;
    std::uint64_t checks;  // If it is 1, the worker refuses a record that differs between calls.
  };

  struct Times {
    double seconds;
    double cpu_seconds;
  };

  // Dropping the last pointer to one that no worker has begun cancels it.
  struct Run;

  struct Totals {
    std::uint64_t records = 0;
    std::uint64_t bytes = 0;
    double seconds = 0;
  };

  // `name` is the dataset's, for messages.
  Workers(std::string name, std::vector<Process> processes, OnError on_error);
  // It waits for no worker.
  ~Workers();

  [[nodiscard]] std::size_t size() const { return processes_.size(); }
  // Runs start in order; but a worker goes on with the run that follows its own, if there is one.
  // It holds one record, or more within `most_bytes`.
  [[nodiscard]] std::shared_ptr<Run> submit(Request request, std::uint64_t most_bytes);
  // Waits for a run's records, once. Any that it could not hold are computed again, in parts.
  // Throws DataError if a worker has died or, unless bad records are skipped, the user's code has
  // raised an exception; and OptionError for a refusal. A death reads "process PID, ended": only
  // the process's owner can tell how.
  void take(const std::shared_ptr<Run>& run, const std::function<void(Bytes record)>& receive);
  // Of all that has been computed.
  [[nodiscard]] Totals totals() const;

 private:
  struct Queued {
    std::weak_ptr<Run> run;
    Request request;
  };

  void serve(std::size_t worker);
  // Null once it is closing.
  [[nodiscard]] std::shared_ptr<Run> take_for(std::size_t worker);
  void compute(const Process& process, Run& run);
  [[noreturn]] void fail(std::uint64_t index, std::string_view record) const;

  std::string name_;
  std::vector<Process> processes_;
  OnError on_error_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Queued> queue_;
  std::vector<std::uint64_t> ends_;  // By worker, of its latest run.
  std::size_t running_ = 0;
  Throttle throttle_;
  Totals totals_;
  bool is_closing_ = false;
  std::vector<std::jthread> threads_;  // Last, so that they are joined first.
};

}  // namespace forebay::computed

#include "formats/computed/workers.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>

#include "forebay/error.hpp"

namespace forebay::computed {
namespace {

constexpr int kMillisecondsBetweenLooks = 200;

// An error whose message keeps its lines, as a traceback must.
template <class Kind>
class WithLines final : public Kind {
 public:
  explicit WithLines(std::string_view text) : Kind(std::runtime_error(safe_lines(text))) {}

 private:
  static std::string safe_lines(std::string_view text) {
    std::string safe = safe_message(take_until(text, '\n'));
    while (!text.empty()) safe += '\n' + safe_message(take_until(text, '\n'));
    return safe;
  }
};

// The process stays for its owner to reap.
bool has_ended(pid_t pid) {
  siginfo_t status{};
  // It may be a fork server's child, or have been reaped.
  if (::waitid(P_PID, pid, &status, WEXITED | WNOHANG | WNOWAIT) != 0) return ::kill(pid, 0) != 0;
  return status.si_pid != 0;
}

// False if the worker has ended. A child of its own may keep its socket open.
bool receive(const Workers::Process& process, void* into, std::size_t size_bytes) {
  for (std::span rest(static_cast<std::byte*>(into), size_bytes); !rest.empty();) {
    const ssize_t count = ::recv(process.socket.get(), rest.data(), rest.size(), MSG_DONTWAIT);
    if (count > 0) {
      rest = rest.subspan(count);
      continue;
    }
    if (count == 0 || (errno != EAGAIN && errno != EINTR)) return false;
    pollfd readable{process.socket.get(), POLLIN, 0};
    if (::poll(&readable, 1, kMillisecondsBetweenLooks) == 0 && has_ended(process.pid))
      return false;
  }
  return true;
}

}  // namespace

struct Workers::Run {
  Request request;
  std::uint64_t most_bytes;
  std::promise<void> done{};
  std::uint64_t phase = 0;               // The throttle's.
  std::vector<std::string> records{};    // The first ones.
  std::vector<std::uint64_t> dropped{};  // The sizes of the rest.
  Totals totals{};
  double cpu_seconds = 0;
};

Workers::Workers(std::string name, std::vector<Process> processes, OnError on_error)
    : name_(std::move(name)),
      processes_(std::move(processes)),
      on_error_(on_error),
      ends_(processes_.size(), ~std::uint64_t{0}),
      throttle_(processes_.size()) {
  for (std::size_t worker = 0; worker < size(); ++worker)
    threads_.emplace_back([this, worker] { serve(worker); });
}

Workers::~Workers() {
  for (const Process& process : processes_) ::shutdown(process.socket.get(), SHUT_RDWR);
  const std::lock_guard lock(mutex_);
  is_closing_ = true;
  changed_.notify_all();
}

std::shared_ptr<Workers::Run> Workers::submit(Request request, std::uint64_t most_bytes) {
  auto run = std::make_shared<Run>(Run{request, most_bytes});
  const std::lock_guard lock(mutex_);
  queue_.push_back({run, request});
  changed_.notify_one();
  return run;
}

void Workers::take(const std::shared_ptr<Run>& run,
                   const std::function<void(Bytes record)>& receive) {
  const auto hand_over = [&](Run& some) {
    some.done.get_future().get();
    for (std::string& record : some.records) receive(as_bytes(std::exchange(record, {})));
  };
  hand_over(*run);
  const std::uint64_t first = run->request.first + run->records.size();
  for (std::uint64_t done = 0; done < run->dropped.size();) {
    std::uint64_t end = done + 1;
    for (std::uint64_t bytes = run->dropped[done];
         end < run->dropped.size() && (bytes += run->dropped[end]) <= run->most_bytes;)
      ++end;
    const std::shared_ptr<Run> part = submit({first + done, end - done, 0}, run->most_bytes);
    hand_over(*part);
    done += part->records.size();
  }
}

Workers::Totals Workers::totals() const {
  const std::lock_guard lock(mutex_);
  return totals_;
}

std::shared_ptr<Workers::Run> Workers::take_for(std::size_t worker) {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] {
      return is_closing_ || (!queue_.empty() && running_ < throttle_.most_running());
    });
    if (is_closing_) return nullptr;
    // Its own sequel; or else the oldest run that is no sequel of another's; or else the oldest.
    auto next = std::ranges::find(queue_, ends_[worker],
                                  [](const Queued& each) { return each.request.first; });
    std::uint64_t previous_end = ~std::uint64_t{0};
    for (auto each = queue_.begin(); next == queue_.end() && each != queue_.end(); ++each) {
      const auto [first, count, checks] = each->request;
      if (first != previous_end && std::ranges::count(ends_, first) == 0) next = each;
      previous_end = first + count;
    }
    if (next == queue_.end()) next = queue_.begin();
    std::shared_ptr<Run> run = next->run.lock();
    queue_.erase(next);
    if (!run) continue;
    ends_[worker] = run->request.first + run->request.count;
    run->phase = throttle_.phase();
    ++running_;
    return run;
  }
}

void Workers::serve(std::size_t worker) {
  ::pthread_setname_np(::pthread_self(), "forebay-compute");
  while (const std::shared_ptr<Run> run = take_for(worker)) {
    std::exception_ptr error;
    try {
      compute(processes_[worker], *run);
    } catch (const std::exception&) {
      error = std::current_exception();
    }
    {
      const std::lock_guard lock(mutex_);
      const Totals& more = run->totals;
      totals_ = {totals_.records + more.records, totals_.bytes + more.bytes,
                 totals_.seconds + more.seconds};
      if (run->request.checks == 0)
        throttle_.count({run->phase, more.records, more.seconds, run->cpu_seconds});
      // This worker looks first, so that it can go on with its sequel.
      if (--running_ + 1 < throttle_.most_running()) changed_.notify_all();
    }
    error ? run->done.set_exception(error) : run->done.set_value();
  }
}

void Workers::compute(const Process& process, Run& run) {
  struct Reply {
    Times times;
    Head head;
  };
  // If this fails, so does the reply.
  ::send(process.socket.get(), &run.request, sizeof run.request, MSG_NOSIGNAL);
  std::optional<std::pair<std::uint64_t, std::string>> first_trouble;
  for (Totals& totals = run.totals; totals.records < run.request.count; ++totals.records) {
    const std::uint64_t index = run.request.first + totals.records;
    Reply reply{};
    bool has_come = receive(process, &reply, sizeof reply);
    std::string record(as_text(std::as_bytes(std::span(&reply.head, 1))));
    if (has_come) record.resize(reply.head.record_bytes());
    has_come = has_come && receive(process, &record[sizeof(Head)], record.size() - sizeof(Head));
    if (!has_come) {
      // Whatever else has the socket must not answer the next request.
      ::shutdown(process.socket.get(), SHUT_RDWR);
      throw DataError(
          fmt::format("{}: its worker, process {}, ended at index {}; call the dataset with that "
                      "index to see why",
                      name_, process.pid, index));
    }
    const bool is_skipped = reply.head.kind == Head::Kind::exception && on_error_ == OnError::skip;
    if (!reply.head.is_sample() && !is_skipped && !first_trouble)
      first_trouble.emplace(index, record);
    totals.seconds += reply.times.seconds;
    run.cpu_seconds += reply.times.cpu_seconds;
    totals.bytes += record.size();
    totals.records == 0 || totals.bytes <= run.most_bytes ? run.records.push_back(std::move(record))
                                                          : run.dropped.push_back(record.size());
  }
  if (first_trouble) fail(first_trouble->first, first_trouble->second);
}

void Workers::fail(std::uint64_t index, std::string_view record) const {
  const Head head = load<Head>(record.data());
  const std::string_view trouble = record.substr(sizeof(Head));
  if (head.kind == Head::Kind::refusal)
    throw WithLines<OptionError>(fmt::format("{}: index {}: {}", name_, index, trouble));
  throw WithLines<DataError>(
      fmt::format("{}: index {}: {}\nMend that, or set `on-error` to skip", name_, index, trouble));
}

}  // namespace forebay::computed

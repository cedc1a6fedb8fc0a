#include "formats/computed/workers.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>

#include "base/units.hpp"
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

// How a process has ended; nullopt if it runs, or is not our child. It stays for its owner to reap.
std::optional<std::string> end_of(pid_t pid) {
  siginfo_t status{};
  if (::waitid(P_PID, pid, &status, WEXITED | WNOHANG | WNOWAIT) != 0 || status.si_pid == 0)
    return std::nullopt;
  if (status.si_code == CLD_EXITED) return fmt::format("exited with status {}", status.si_status);
  return fmt::format("was killed by signal {}{}", status.si_status,
                     status.si_status == SIGKILL ? ", as when memory runs out" : "");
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
    if (::poll(&readable, 1, kMillisecondsBetweenLooks) == 0 && end_of(process.pid)) return false;
  }
  return true;
}

// A process closes its socket a moment before it can be waited for.
std::string describe_end(pid_t pid) {
  for (int looks = 0; looks < 20; ++looks) {
    if (const std::optional<std::string> end = end_of(pid)) return *end;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return "ended";
}

}  // namespace

Workers::Workers(std::string name, std::vector<Process> processes, OnError on_error)
    : name_(std::move(name)),
      processes_(std::move(processes)),
      on_error_(on_error),
      ends_(processes_.size(), ~std::uint64_t{0}) {
  for (std::size_t worker = 0; worker < size(); ++worker)
    threads_.emplace_back([this, worker] { serve(worker); });
}

Workers::~Workers() {
  for (const Process& process : processes_) ::shutdown(process.socket.get(), SHUT_RDWR);
  const std::lock_guard lock(mutex_);
  is_closing_ = true;
  changed_.notify_all();
}

std::shared_ptr<Workers::Run> Workers::submit(Request request) {
  auto run = std::make_shared<Run>(request);
  const std::lock_guard lock(mutex_);
  queue_.push_back({run, request});
  changed_.notify_one();
  return run;
}

Workers::Totals Workers::totals() const {
  const std::lock_guard lock(mutex_);
  return totals_;
}

std::shared_ptr<Workers::Run> Workers::take_for(std::size_t worker) {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return is_closing_ || !queue_.empty(); });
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
    ends_[worker] = run->request_.first + run->request_.count;
    return run;
  }
}

void Workers::serve(std::size_t worker) {
  ::pthread_setname_np(::pthread_self(), "forebay-compute");
  while (const std::shared_ptr<Run> run = take_for(worker)) {
    try {
      std::vector<std::string> records = compute(processes_[worker], run->request_);
      for (std::size_t done = 0; done < records.size(); ++done)
        require_sound(run->request_.first + done, records[done]);
      run->records_.set_value(std::move(records));
    } catch (const std::exception&) {
      run->records_.set_exception(std::current_exception());
    }
  }
}

std::vector<std::string> Workers::compute(const Process& process, Request request) try {
  struct Reply {
    double seconds;
    Head head;
  };
  // If this fails, so does the reply.
  ::send(process.socket.get(), &request, sizeof request, MSG_NOSIGNAL);
  std::vector<std::string> records;
  Totals more{.records = request.count};
  while (records.size() < request.count) {
    Reply reply{};
    bool has_come = receive(process, &reply, sizeof reply);
    std::string record(as_text(std::as_bytes(std::span(&reply.head, 1))));
    if (has_come) record.resize(reply.head.record_bytes());
    has_come = has_come && receive(process, &record[sizeof(Head)], record.size() - sizeof(Head));
    if (!has_come) {
      throw DataError(fmt::format(
          "{}: its worker, process {}, {} at index {}; call the dataset with that index to see why",
          name_, process.pid, describe_end(process.pid), request.first + records.size()));
    }
    more.seconds += reply.seconds;
    more.bytes += record.size();
    records.push_back(std::move(record));
  }
  const std::lock_guard lock(mutex_);
  totals_ = {totals_.records + more.records, totals_.bytes + more.bytes,
             totals_.seconds + more.seconds};
  return records;
} catch (...) {
  // The rest of this reply must not pass for the next.
  ::shutdown(process.socket.get(), SHUT_RDWR);
  throw;
}

void Workers::require_sound(std::uint64_t index, std::string_view record) const {
  const Head head = load<Head>(record.data());
  const std::string_view trouble = record.substr(sizeof(Head));
  if (head.kind == Head::Kind::refusal)
    throw WithLines<OptionError>(fmt::format("{}: index {}: {}", name_, index, trouble));
  if (!head.is_sample() && on_error_ == OnError::fail) {
    throw WithLines<DataError>(fmt::format("{}: index {}: {}\nMend that, or set `on-error` to skip",
                                           name_, index, trouble));
  }
}

}  // namespace forebay::computed

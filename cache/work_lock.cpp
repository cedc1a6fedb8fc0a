#include "cache/work_lock.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <condition_variable>

#include "base/units.hpp"
#include "forebay/error.hpp"

namespace forebay {
namespace {

constexpr auto kPulse = std::chrono::milliseconds(200);

}  // namespace

std::jthread keep_touching(int fd, std::chrono::milliseconds period) {
  return std::jthread([=](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any asleep;
    while (!asleep.wait_for(lock, stop, period, [&] { return stop.stop_requested(); }))
      ::futimens(fd, nullptr);
  });
}

WorkLock::WorkLock(const CacheDirectory& cache, const std::string& name, std::string_view task,
                   Notes& notes) {
  const auto start = Clock::now();
  std::filesystem::file_time_type latest;
  for (auto heard_at = start; seconds_since(heard_at) < CacheDirectory::kPatienceSeconds;) {
    try {
      file_ = cache.try_to_own(name);
    } catch (const Error&) {
      return;
    }
    if (file_.fd) {
      pulse_ = keep_touching(file_.fd.get(), kPulse);
      return;
    }
    std::error_code gone;
    const auto time = std::filesystem::last_write_time(file_.path, gone);
    if (time != std::exchange(latest, time)) heard_at = Clock::now();
    notes.progress(task, static_cast<std::uint64_t>(seconds_since(start)), 0);
    std::this_thread::sleep_for(kPulse / 10);
  }
}

WorkLock::~WorkLock() {
  if (file_.fd) ::unlink(file_.path.c_str());
}

}  // namespace forebay

#include "emulation/emulated_disk.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <cerrno>
#include <vector>

namespace forebay {
namespace {

constexpr std::chrono::milliseconds kLate{20};

// Leaves in `bytes` as much of `extent` as the file has. Returns 0 or an errno.
int read_fully(int fd, Extent extent, std::vector<std::byte>& bytes) {
  bytes.resize(extent.size);
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t count = ::pread(fd, bytes.data() + done, bytes.size() - done,
                                  static_cast<off_t>(extent.offset + done));
    if (count < 0 && errno != EINTR) return errno;
    if (count == 0) bytes.resize(done);
    if (count > 0) done += static_cast<std::size_t>(count);
  }
  return 0;
}

}  // namespace

EmulatedDisk::EmulatedDisk(const DiskProfile& profile, std::uint64_t size_bytes)
    : model_(profile, size_bytes), thread_([this](const std::stop_token& stop) { serve(stop); }) {}

void EmulatedDisk::submit(Read read) {
  const std::lock_guard lock(mutex_);
  model_.add(next_id_, {read.file_start + read.in_file.offset, read.in_file.size},
             seconds_since(start_));
  reads_.emplace(next_id_++, std::move(read));
  submitted_.notify_one();
}

void EmulatedDisk::serve_at_once(const Read& read) {
  std::vector<std::byte> bytes;
  const int error = read_fully(read.fd, read.in_file, bytes);
  read.reply(bytes, error);
}

EmulatedDisk::Counters EmulatedDisk::counters() const {
  const std::lock_guard lock(mutex_);
  return {model_.counters(), late_replies_};
}

void EmulatedDisk::serve(const std::stop_token& stop) {
  ::prctl(PR_SET_TIMERSLACK, 1);  // By default a sleep may run 50 us over.
  std::vector<std::byte> bytes;
  std::unique_lock lock(mutex_);
  while (submitted_.wait(lock, stop, [&] { return !model_.idle(); })) {
    const DiskModel::Served served = model_.serve_next();
    const Read read = std::move(reads_.extract(served.id).mapped());
    lock.unlock();

    // Fetched first, so that the real read takes place within the emulated one.
    const int error = read_fully(read.fd, read.in_file, bytes);
    const auto due = start_ + std::chrono::duration<double>(served.finish_seconds);
    if (!stop.stop_requested()) std::this_thread::sleep_until(due);
    read.reply(bytes, error);

    lock.lock();
    if (Clock::now() > due + kLate) ++late_replies_;
  }
}

}  // namespace forebay

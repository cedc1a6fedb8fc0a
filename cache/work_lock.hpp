#pragma once

#include <thread>

#include "cache/directory.hpp"

namespace forebay {

// A thread that sets a file's times once in each period, to show that this process is running.
std::jthread keep_touching(int fd, std::chrono::milliseconds period);

// The right to make something that other processes want too, so that it is made once. It is a lock
// on an empty file of the cache, whose time a thread keeps fresh. So it passes on at once if its
// holder dies, and a holder that is stopped costs others two seconds.
class WorkLock {
 public:
  // Blocks while a running process holds the lock of that name, and shows `task` as progress
  // meanwhile. If the holder is stopped, or the cache fails, it returns without the lock: the work
  // is then done twice.
  WorkLock(const CacheDirectory& cache, const std::string& name, std::string_view task,
           Notes& notes);
  ~WorkLock();

 private:
  CacheFile file_;
  std::jthread pulse_;
};

}  // namespace forebay

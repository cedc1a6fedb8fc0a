#pragma once

#include <functional>
#include <future>

namespace forebay {

// Runs `work` on a detached thread. The caller may stop waiting, so `work` must own everything it
// uses; `work` is destroyed before the future is ready. The thread and its children block all
// signals. Throws std::system_error if no thread can be started.
[[nodiscard]] std::future<void> run_detached(std::function<void()> work);

}  // namespace forebay

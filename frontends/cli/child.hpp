#pragma once

#include <string>
#include <vector>

namespace forebay::cli {

// Runs a command, passing on the signals that this process gets, and returns its wait status. It
// dies if this process is killed. One that cannot be started exits with 127 or 126, as in a shell.
int run_to_end(std::vector<std::string> command);

// Ends this process the way a child with that wait status ended.
[[noreturn]] void end_like(int status);

}  // namespace forebay::cli

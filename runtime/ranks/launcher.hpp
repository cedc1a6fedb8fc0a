#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "forebay/error.hpp"

// What the program that started this one says of it, in the environment.
namespace forebay {

// The ranks are unclear, or do not fit the options. A process group may yet settle them.
class RankError : public OptionError {
 public:
  using OptionError::OptionError;
};

struct Launch {
  std::string_view launcher;
  std::uint32_t rank;
  std::uint32_t world_size;
  // Among the job's processes on this host. 0 of 1 if no launcher tells.
  std::uint32_t local_rank = 0;
  std::uint32_t local_size = 1;
  bool is_consecutive = true;  // Whether those processes have consecutive ranks.
};

// Launchers nest, and the innermost counts. nullopt if none has started this process. Throws
// RankError if there are signs of many ranks, and no way to tell which this is.
std::optional<Launch> find_launch();

// This process's number on its host, if a launcher gives one, even with nothing else.
std::optional<std::uint32_t> local_rank();

// Whether the ranks meet at a loopback address, and so are all on this host.
bool meets_on_loopback();

// The CPUs that Slurm has given all tasks on this host; otherwise 0.
std::uint32_t allocated_cpus();

// If Slurm counts several tasks but this process runs alone, a note that says so.
std::optional<std::string> note_on_lone_task();

}  // namespace forebay

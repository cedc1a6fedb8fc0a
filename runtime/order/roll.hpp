#pragma once

#include <bit>
#include <vector>

#include "base/units.hpp"

namespace forebay {

// The timing of the rolling order in one lane. An epoch is a series of rounds. A run is a few
// blocks that are neighbours in the file. Runs open one after the other and stay open equally long,
// so that `open_runs` of them overlap. A run's blocks take their turns, and each spreads its
// records evenly over its rounds:
//
//     round     0   1   2   3   4   5   6   7   8   9  10
//     run 7   | block 28  | block 29  | block 30  | ...
//     run 2       | block 8   | block 9   | block 10  | ...
//     run 9           | block 36  | block 37  | block 38  | ...
//
// So the order needs only one block of each open run in memory. With more memory, several blocks of
// a run are read at one seek. That changes speed alone.
struct Roll {
  // Then an eighth of the open runs change at a time, at most.
  static constexpr std::uint32_t kFewestRoundsOfRun = 8;

  // A power of two.
  [[nodiscard]] std::uint32_t rounds_of_block() const {
    return std::bit_ceil((kFewestRoundsOfRun + run_blocks - 1) / run_blocks);
  }
  [[nodiscard]] std::uint64_t rounds_of_run() const {
    return std::uint64_t{run_blocks} * rounds_of_block();
  }
  // Of the run that has this place in the epoch's line.
  [[nodiscard]] std::uint64_t first_round(std::uint64_t place) const {
    return place * rounds_of_run() / open_runs;
  }

  // The most blocks that are held at once, if each run is read `blocks_per_read` at a time and each
  // block is freed once it is drawn.
  [[nodiscard]] std::uint64_t most_held_blocks(std::uint32_t blocks_per_read) const {
    if (blocks_per_read == 1) return open_runs;
    const std::uint64_t life = rounds_of_run();
    std::vector<std::uint64_t> opening(life);  // Runs, by round; it repeats.
    for (std::uint64_t round = 0; round < life; ++round)
      opening[round] =
          divide_up((round + 1) * open_runs, life) - divide_up(round * open_runs, life);
    std::vector<std::uint64_t> held(life);  // By round.
    for (std::uint64_t age = 0; age < life; ++age) {
      const std::uint64_t turn = age / rounds_of_block();
      const std::uint64_t blocks =
          std::min<std::uint64_t>(run_blocks, round_up(turn + 1, blocks_per_read)) - turn;
      for (std::uint64_t round = 0; round < life; ++round)
        held[round + age - (round + age < life ? 0 : life)] += opening[round] * blocks;
    }
    return std::ranges::max(held);
  }

  // For each block, in the epochs that are in flight.
  [[nodiscard]] std::uint64_t table_bytes() const { return 24 * (rounds_of_block() - 1); }

  std::uint64_t open_runs;
  std::uint32_t run_blocks = 1;
};

}  // namespace forebay

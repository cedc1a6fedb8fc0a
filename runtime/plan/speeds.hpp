#pragma once

#include <cstdint>
#include <string>

// What a forecast is told of the hardware. Rates are in bytes a second.
namespace forebay {

struct DiskSpeed {
  double rate;
  double seek_seconds;
  double request_seconds = 0;   // The least that a read takes, where reads are rationed.
  double latency_seconds = 0;   // Of each read. Those of the reads under way overlap.
  double metadata_seconds = 0;  // Likewise, of each look-up and each open.
};

struct TierSpeed {
  std::string description;
  double read_rate;
  double thread_read_rate;
  double write_rate;
  double latency_seconds;
  std::uint64_t granule_bytes;
};

}  // namespace forebay

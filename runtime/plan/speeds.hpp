#pragma once

#include <cstdint>
#include <string>

// What a forecast is told of the hardware. Rates are in bytes a second.
namespace forebay {

struct DiskSpeed {
  double rate;
  double seek_seconds;
  double request_seconds = 0;  // The least that a read takes, where reads are rationed.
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

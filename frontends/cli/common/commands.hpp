#pragma once

#include "frontends/cli/common/arguments.hpp"

namespace forebay::cli {

Command info_command();
Command index_command();
Command plan_command();
Command read_command();
Command run_command();
Command warm_command();
Command cache_command();
Command convert_command();
Command doctor_command();
Command emulate_disk_command();

inline constexpr Flag kJsonFlag{"json", "", "print one JSON object instead of text"};
inline constexpr Flag kStepFlag{"step-ms", "MS",
                                "time that the trainer takes for a batch (default 0)"};
inline constexpr Flag kDiskRateFlag{"disk-rate", "SIZE",
                                    "the disk's bytes a second, for the ceiling (default: probed)"};

}  // namespace forebay::cli

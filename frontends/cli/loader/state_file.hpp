#pragma once

#include <filesystem>

#include "runtime/job/resume_state.hpp"

namespace forebay::cli {

// Throws Error, naming the file.
ResumeState read_state(const std::filesystem::path& file);

// Durably, and in one step, so the file always holds a whole state. Throws Error.
void write_state(const std::filesystem::path& file, const std::string& state);

}  // namespace forebay::cli

#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "runtime/job.hpp"

// The parts that the commands' reports share.
namespace forebay::cli {

using Json = nlohmann::ordered_json;

std::string to_text(const Json& report);
void print_json(const Json& report);
void print_row(std::string_view label, std::string_view text);

// Decimal, as disks are sold: "150.0 MB/s".
std::string format_rate(double bytes_per_second);
std::string format_share(double part, double whole);

// What goes where.
void print_plan(const Job& job, const Plan& plan);
Json plan_to_json(const Job& job, const Plan& plan);

void print_notes(const Notes& notes);

// The job's dataset again, read from the disk even where the page cache has it.
std::unique_ptr<Format> open_for_probing(const std::filesystem::path& path, const Job& job);

// How to go faster when the disk is what holds a job back.
std::string advice_for_slow_disk(const Job& job, const Plan& plan);

}  // namespace forebay::cli

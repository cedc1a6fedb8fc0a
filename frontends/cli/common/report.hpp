#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "runtime/job/job.hpp"

// The parts that the commands' reports share.
namespace forebay::cli {

using Json = nlohmann::ordered_json;

std::string to_text(const Json& report);
void print_json(const Json& report);
void print_row(std::string_view label, std::string_view text);

// What goes where; for a real job, with how it reads and the tier that it has.
void print_plan(const Plan& plan, std::string_view tier_place);
void print_plan(const Job& job, const Plan& plan);
Json plan_to_json(const Plan& plan);
Json plan_to_json(const Job& job, const Plan& plan);

void print_notes(const Notes& notes);

}  // namespace forebay::cli

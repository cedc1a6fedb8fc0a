#pragma once

#include <string>

// Names of datasets on the Hugging Face Hub, and the variables that its own library obeys.
namespace forebay::remote {

// hf://datasets/OWNER/NAME[@REVISION][/PATH]
struct HubName {
  // Throws OptionError.
  explicit HubName(std::string_view url);

  std::string repository;  // "OWNER/NAME"
  std::string revision = "main";
  std::string path;  // With no slash at either end.
};

bool is_hub_offline();
// The repository's folder in the local cache.
std::string hub_cache_of(const HubName& name);
// With no slash at its end.
std::string hub_endpoint();
// Empty if there is none.
std::string hub_token();

}  // namespace forebay::remote

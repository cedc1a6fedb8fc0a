#pragma once

#include <map>
#include <string>

#include "base/text.hpp"

namespace forebay::remote {

// The settings of one AWS profile, from both of its files.
class AwsProfile {
 public:
  struct Location {
    static Location from_environment();

    std::string name;
    std::string config_path;
    std::string keys_path;
  };

  // Throws OptionError.
  explicit AwsProfile(Location location);

  [[nodiscard]] const Location& location() const { return location_; }
  [[nodiscard]] std::string title() const { return "the AWS profile " + quote(location_.name); }
  // Empty if it is not set. A nested setting has a name like "s3.endpoint_url".
  [[nodiscard]] std::string get(const std::string& name) const;
  // Whether its keys are in the credentials file, and not in the config file or nowhere.
  [[nodiscard]] bool has_saved_keys() const { return has_saved_keys_; }

 private:
  Location location_;
  std::map<std::string, std::string> settings_;
  bool has_saved_keys_ = false;
};

}  // namespace forebay::remote

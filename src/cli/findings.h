// What doctor finds. Each finding is printed as it comes, unless the result is JSON.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/options.h"

namespace filprove::cli {

class Findings {
 public:
  explicit Findings(bool json) : json_(json) {}

  void ok(std::string_view topic, const std::string& detail);
  void warn(std::string_view topic, const std::string& detail, const std::string& fix);
  void problem(Fault fault, std::string_view topic, const std::string& detail,
               const std::string& fix);

  // Returns the exit status.
  [[nodiscard]] int finish() const;

 private:
  struct Finding {
    std::string status;
    std::string topic;
    std::string detail;
    std::string fix;
  };

  void add(Finding finding);

  bool json_;
  int status_ = kDone;
  std::vector<Finding> findings_;
};

}  // namespace filprove::cli

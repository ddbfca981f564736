// Starting the daemon that replaces this one: the program that now lies where ours did, with the
// same arguments and --replace. Under systemd that is how both come to run in one service.
#pragma once

#include <string>
#include <vector>

namespace filprove::daemon {

class Successor {
 public:
  // Notes the program's path, before an upgrade can move the file.
  Successor();

  // Logs what comes of it. Does nothing while an earlier one runs.
  void start();
  // Notices one that has ended without taking over.
  void watch();
  // Zero if there is none.
  [[nodiscard]] int process() const { return process_; }

 private:
  std::vector<std::string> arguments_;
  int process_ = 0;
};

}  // namespace filprove::daemon

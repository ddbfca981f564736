#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>

#include "base/error.h"

namespace filprove::sectors {

// A test with a folder of its own.
class InFolder : public testing::Test {
 protected:
  InFolder() {
    std::string name = testing::TempDir() + "sectors-XXXXXX";
    folder = mkdtemp(name.data());
  }
  ~InFolder() override { remove_all(folder); }

  std::filesystem::path folder;
};

inline auto fails_with(Fault fault, const std::string& words) {
  return testing::Throws<Error>(
      testing::AllOf(testing::Property(&Error::fault, fault),
                     testing::Property(&Error::what, testing::HasSubstr(words))));
}

}  // namespace filprove::sectors

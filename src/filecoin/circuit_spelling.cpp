#include "filecoin/circuit_spelling.h"

#include <cctype>

#include "filecoin/sector.h"

namespace filprove::filecoin {

std::string usual_circuit_spelling(std::string name) {
  std::erase(name, ' ');
  for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  const std::string kind = name.substr(0, name.rfind('-') + 1);
  const std::string written = name.substr(kind.size());
  for (const SectorSize& size : kSectorSizes) {
    const std::string id(size.id);
    if (written == id + "ib" || written == id + "b" || written == std::to_string(size.bytes)) {
      return kind + id;
    }
  }
  return name;
}

}  // namespace filprove::filecoin

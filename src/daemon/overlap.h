// After a handover two daemons share the cards, until the old one has drained. They keep the
// handover's connection, on which each sends the other a JSON object several times a second:
//
//   needs_cards   whether the other should leave it the cards' memory
//   jobs, counts, failures   from the old daemon only, which callers can no longer ask
//
// A daemon of release 0.2.0 closes the connection instead.
#pragma once

#include "base/descriptor.h"
#include "engine/engine.h"

namespace filprove::daemon {

class Overlap {
 public:
  // `predecessor` may be closed.
  Overlap(engine::Engine& engine, Descriptor predecessor)
      : engine_(engine), predecessor_{std::move(predecessor)} {}

  void begin_with_successor(Descriptor successor);
  // Sends, receives, and tells the engine. Never blocks.
  void exchange();

 private:
  struct Peer {
    Descriptor connection;
    bool is_asked = false;  // we need the cards
    Clock::time_point needed_cards_at;
  };

  void tell_successor(const engine::Status& status);
  void tell_predecessor(const engine::Status& status);
  // The latest message, or empty.
  static std::string receive(Peer& peer);

  engine::Engine& engine_;
  Peer predecessor_;
  Peer successor_;
  engine::Status of_predecessor_;
  std::map<filecoin::Kind, engine::Counts> counts_at_handover_;
  Clock::time_point handed_over_at_;
  bool makes_way_ = false;
};

}  // namespace filprove::daemon

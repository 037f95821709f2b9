// Hardware faults, kept in a file for each card so that a restarted agent knows them.
#pragma once

#include <map>
#include <string>

namespace aliquot::agent::cards {

// A fault ends when the machine restarts, or when the administrator deletes its file.
class FaultFiles {
 public:
  // With no `state_dir`, or one that cannot be written, faults last as long as this object.
  FaultFiles(const std::string& state_dir, const std::string& system_root);

  // The first fault of a card stays, since later ones tend to follow from it.
  void Record(const std::string& uuid, const std::string& fault);

  // The fault and how to end it, or empty.
  std::string Fault(const std::string& uuid) const;

 private:
  std::string folder_;
  std::string boot_;
  std::map<std::string, std::string> unwritten_;
};

}  // namespace aliquot::agent::cards

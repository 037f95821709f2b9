// The right to change one tenant, which one command has at a time.
#pragma once

#include "cli/control/census.h"
#include "tenant/folder.h"

namespace aliquot::cli::control {

// While this lives, root's file operations in this thread have only a folder's owner's rights. The
// owner can plant symlinks in it, and must not get root to follow them anywhere else.
class AsOwner {
 public:
  explicit AsOwner(const Path& folder);
  ~AsOwner();
  AsOwner(const AsOwner&) = delete;
  AsOwner& operator=(const AsOwner&) = delete;
};

// Throws an Error, which lists the tenants that there are, if the census lacks this one.
const SeenTenant& RequireTenant(const Census& census, const Path& runtime, std::string_view name);

class Controller {
 public:
  // Waits for other commands that control this tenant or one that it is nested in. Throws an Error
  // if there is no such tenant, or the caller may not control it.
  Controller(const Path& runtime, const std::string& name);
  ~Controller();
  Controller(const Controller&) = delete;
  Controller& operator=(const Controller&) = delete;

  const std::string& name() const { return name_; }

  // For messages.
  const std::string& label() const { return label_; }

  // The grant that the tenant obeys.
  const Grant& grant() const { return grant_; }

  const Path& ledger() const { return ledger_; }

  // Beside the private grant, where strangers cannot reach.
  Path PrivateFile(std::string_view name) const;

  void Change(const Grant& grant);
  void ChangeState(RunState state);

  // While it is parked its calls wait at the gate, and its warden brings it back for them.
  void SetParked(bool parked);

  // The tenant is in it, or else this throws an Error.
  Census Look() const;

  // The nearest tenant that this one is nested in and that is at least as paused as `state`.
  std::optional<std::string> OuterIn(RunState state) const;

  // A text that controllers keep for as long as the tenant is swapped. Empty if there is none.
  std::string ReadNote() const;
  void WriteNote(std::string_view text) const;

 private:
  void Lock(const tenant::Folder& folder, const Path& private_grant);
  void TidyAfterKilledCommand() const;
  void RemoveNoteUnlessSwapped() const;

  Path runtime_;
  std::string name_;
  std::string label_;
  tenant::Folder folder_;
  Path private_grant_;
  Path ledger_;
  Grant grant_;
  tenant::Mapping membership_;  // Keeps the name from passing to a new tenant meanwhile.
  std::vector<tenant::Fd> locks_;
};

}  // namespace aliquot::cli::control

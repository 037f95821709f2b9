// Admission for the cards that another vendor's own device plugin serves (docs/vendors.md).
#pragma once

#include "scheduler/admission/patch.h"

namespace aliquot::admission {

// Makes the changes that the plugin expects, or throws a placement::Refusal.
void AdoptForOther(const Subject& subject, const vendors::Protocol& other, const Options& options,
                   Patch& patch);

// What hides the other vendors' cards from a container that asks for none of theirs. For one
// that has come to ask since an earlier review, it is taken back.
Patch::Variables HidingOthers(const placement::Container& container, const Written& written,
                              const Options& options);

}  // namespace aliquot::admission

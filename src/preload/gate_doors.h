#pragma once

namespace aliquot::preload {

// The function that an unhooked door's slot stands for. One that nothing defines returns an error.
void* ResolveSlot(void* slot);

}  // namespace aliquot::preload

// The routes by which a program finds a driver function at run time.
#pragma once

namespace aliquot::preload {

// What to give a program for which the driver's cuGetProcAddress answered `address`.
//
// The choice goes by address, not by name. The version and the signature are then always the
// driver's, and an entry point that we do not know passes through, in a swappable tenant by way
// of the gate.
void* RouteProcAddress(const char* name, int cuda_version, void* address);

// What a name without a hook would stand for if this library did not export it: the next
// definition, or else the driver's. Null if there is none, and dlerror then says so.
void* FindPastDoor(const char* name, bool may_load_driver);

}  // namespace aliquot::preload

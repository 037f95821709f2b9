#pragma once

#include "http/server.h"
#include "scheduler/admission/options.h"
#include "scheduler/report/counters.h"

namespace aliquot::admission {

// POST /webhook. `counters` must outlive it.
http::Route Route(Options options, report::Counters& counters);

}  // namespace aliquot::admission

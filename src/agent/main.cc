#include <malloc.h>

#include "agent/agent.h"
#include "agent/command_line.h"
#include "agent/log.h"
#include "core/crash_point.h"

int main(int argc, char** argv) {
  using namespace aliquot::agent;
  // Each scrape has a new thread, and each arena would keep the megabytes of the last that it
  // served.
  mallopt(M_ARENA_MAX, 1);
  try {
    const auto given = ReadCommandLine(argc, argv);
    if (const int* exit_status = std::get_if<int>(&given)) return *exit_status;
    aliquot::ArmCrashPoint(getenv("ALIQUOT_CRASH_AT"));
    const aliquot::Status status = RunAgent(std::get<AgentOptions>(given));
    if (status.ok()) return 0;
    Log(status.message());
  } catch (const std::exception& error) {
    Log(error.what());
  }
  return 1;
}

#include "cli/control/options.h"

#include "cli/error.h"
#include "cli/quantities.h"

namespace aliquot::cli::control {

const Command::Value& AddOutputOption(Command& command) {
  return command.Option("-o,--output", "table|json", "The default is table");
}

bool WantsJson(const Command::Value& output) {
  if (!output || output == "table") return false;
  if (output == "json") return true;
  throw Error("--output \"" + *output + "\": expected table or json");
}

Nanos ParseSeconds(std::string_view option, const Command::Value& value, Nanos fallback) {
  return value ? static_cast<Nanos>(ParseNumber(option, *value, 0.05, 3600) * kSecond) : fallback;
}

void Print(std::string_view text) {
  if (fwrite(text.data(), 1, text.size(), stdout) != text.size() || fflush(stdout) != 0) {
    throw Error::FromErrno("cannot write the output");
  }
}

}  // namespace aliquot::cli::control

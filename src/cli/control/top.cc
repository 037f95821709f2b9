#include <fmt/core.h>

#include "cli/control/commands.h"
#include "cli/control/meter.h"
#include "cli/control/options.h"
#include "cli/control/screen.h"
#include "core/size.h"

namespace aliquot::cli::control {
namespace {

constexpr Nanos kRedrawInterval = kSecond;
constexpr Nanos kFirstInterval = 250 * kMillisecond;
constexpr size_t kWidthWithoutTerminal = 132;

void PrintOnce(Meter& meter, Nanos interval) {
  const timespec wait = ToTimespec(meter.saw_processes() ? interval : 0);
  nanosleep(&wait, nullptr);
  std::string text;
  for (const Line& line : LayOutTop(meter.Read(), kWidthWithoutTerminal)) {
    for (const Span& span : line) text += span.text;
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  Print(text);
}

// Keeps the first line, and adds a last one where there is room. Corrects `skipped`.
std::vector<Line> Scroll(std::vector<Line> lines, size_t height, size_t& skipped) {
  const size_t rows = lines.size() - 1;
  const size_t shown = std::min(rows, std::max<size_t>(Excess(height, 2), 1));
  skipped = std::min(skipped, rows - shown);
  lines.erase(lines.begin() + 1, lines.begin() + 1 + static_cast<ptrdiff_t>(skipped));
  lines.resize(1 + shown);
  lines.resize(std::max<size_t>(lines.size(), Excess(height, 1)));
  lines.push_back({{shown == rows ? "q quits"
                                  : fmt::format("q quits, arrows scroll: {}-{} of {}", skipped + 1,
                                                skipped + shown, rows)}});
  return lines;
}

void Watch(Meter& meter, const Screen& screen, Nanos interval) {
  Usage usage = meter.Read();
  Nanos next_reading = Now() + std::min(interval, kFirstInterval);
  size_t skipped = 0;
  while (true) {
    screen.Show(Scroll(LayOutTop(usage, screen.width()), screen.height(), skipped));
    const Key key = screen.WaitForKey(next_reading - Now());
    if (key == Key::kQuit) return;
    const size_t page = std::max<size_t>(Excess(screen.height(), 2), 1);
    if (key == Key::kUp) skipped = Excess(skipped, 1);
    if (key == Key::kDown) skipped += 1;
    if (key == Key::kPageUp) skipped = Excess(skipped, page);
    if (key == Key::kPageDown) skipped += page;
    if (Now() >= next_reading) {
      usage = meter.Read();
      next_reading = Now() + interval;
    }
  }
}

int Top(Machine& machine, Nanos interval) {
  Meter meter(machine);
  const Screen screen;
  if (screen.usable()) {
    Watch(meter, screen, interval);
  } else {
    PrintOnce(meter, interval);
  }
  return 0;
}

}  // namespace

void AddTop(CommandLine& line) {
  Command& top = line.Add("top", "Watch what each tenant uses of its grant");
  const auto& interval = top.Option("--interval", "SECONDS", "Time between updates (default 1)");
  top.OnRun([&](Machine& machine) {
    return Top(machine, ParseSeconds("--interval", interval, kRedrawInterval));
  });
}

}  // namespace aliquot::cli::control

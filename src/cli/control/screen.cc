#include "cli/control/screen.h"

#include <poll.h>

#include "program/environment.h"

#define NCURSES_NOMACROS
#include <curses.h>
#include <term.h>

namespace aliquot::cli::control {
namespace {

bool CanMoveCursor() {
  int problem = 0;
  if (setupterm(nullptr, STDOUT_FILENO, &problem) != OK) return false;
  const bool can = cursor_address != nullptr;
  del_curterm(cur_term);
  return can;
}

// A style's number is that of its colour pair.
bool StartColours() {
  if (!Variable("NO_COLOR").empty() || !has_colors() || start_color() != OK) return false;
  const short background = use_default_colors() == OK ? -1 : COLOR_BLACK;
  init_pair(static_cast<short>(Style::kGood), COLOR_GREEN, background);
  init_pair(static_cast<short>(Style::kBeyond), COLOR_CYAN, background);
  init_pair(static_cast<short>(Style::kAlarm), COLOR_RED, background);
  return true;
}

int Attributes(Style style, bool colours) {
  if (style == Style::kPlain) return A_NORMAL;
  if (style == Style::kHeading) return A_BOLD;
  if (style == Style::kLegend) return A_REVERSE;
  if (colours) return COLOR_PAIR(static_cast<int>(style));
  return style == Style::kAlarm ? A_BOLD : A_NORMAL;
}

bool HasHungUp(int fd) {
  pollfd watched = {fd, 0, 0};
  return poll(&watched, 1, 0) > 0;
}

}  // namespace

Screen::Screen() {
  if (isatty(STDOUT_FILENO) == 0 || !CanMoveCursor()) return;
  screen_ = newterm(nullptr, stdout, stdin);
  if (screen_ == nullptr) return;
  cbreak();
  noecho();
  keypad(stdscr, true);
  curs_set(0);
  colours_ = StartColours();
}

Screen::~Screen() {
  if (screen_ == nullptr) return;
  endwin();
  delscreen(screen_);
}

size_t Screen::width() const { return static_cast<size_t>(getmaxx(stdscr)); }
size_t Screen::height() const { return static_cast<size_t>(getmaxy(stdscr)); }

void Screen::Show(const std::vector<Line>& rows) const {
  erase();
  for (size_t row = 0; row < std::min(rows.size(), height()); ++row) {
    move(static_cast<int>(row), 0);
    size_t left = width();
    for (const Span& span : rows[row]) {
      const size_t size = std::min(span.text.size(), left);
      attrset(Attributes(span.style, colours_));
      if (size > 0) addnstr(span.text.c_str(), static_cast<int>(size));
      left -= size;
    }
  }
  refresh();
}

Key Screen::WaitForKey(Nanos at_most) const {
  const auto milliseconds = static_cast<int>(std::max<Nanos>(at_most, 0) / kMillisecond + 1);
  const bool has_keyboard = isatty(STDIN_FILENO) != 0;
  if (HasHungUp(STDOUT_FILENO)) return Key::kQuit;
  if (!has_keyboard) {
    poll(nullptr, 0, milliseconds);
    return Key::kNone;
  }
  timeout(milliseconds);
  switch (getch()) {
    case 'q':
    case 'Q':
      return Key::kQuit;
    case 'k':
    case KEY_UP:
      return Key::kUp;
    case 'j':
    case KEY_DOWN:
      return Key::kDown;
    case KEY_PPAGE:
      return Key::kPageUp;
    case ' ':
    case KEY_NPAGE:
      return Key::kPageDown;
    default:
      return Key::kNone;
  }
}

}  // namespace aliquot::cli::control

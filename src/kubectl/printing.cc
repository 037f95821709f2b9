#include "kubectl/printing.h"

#include <algorithm>
#include <span>

namespace aliquot::kubectl {

std::string Line(std::string_view text) { return Printable(text) + '\n'; }

std::string Table(const std::vector<Row>& rows) {
  std::vector<size_t> widths(rows.front().size());
  for (const Row& row : rows) {
    // A row's last cell may run on into the columns that it lacks.
    for (size_t i = 0; i + 1 < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Row& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      line += row[i];
      if (i + 1 < row.size()) line.append(widths[i] - row[i].size() + 2, ' ');
    }
    text += Line(line.erase(line.find_last_not_of(' ') + 1));
  }
  return text;
}

std::string Some(const std::vector<std::string>& names) {
  constexpr ptrdiff_t kMost = 3;
  if (std::ssize(names) <= kMost) return Join(names, ", ");
  return Join(std::span(names).first(kMost), ", ") + " and " +
         std::to_string(std::ssize(names) - kMost) + " more";
}

std::string Counted(int64_t count, const std::string& noun) {
  return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

std::string NoteLines(const std::vector<std::string>& notes) {
  std::string text = notes.empty() ? "" : "\n";
  for (const std::string& note : notes) text += Line("Note: " + note);
  return text;
}

kube::Value TextOrNull(const std::string& text) {
  return text.empty() ? kube::Value{} : kube::Value::String(text);
}

kube::Value NumberOrNull(std::optional<int64_t> number) {
  return number ? kube::Value::Number(*number) : kube::Value{};
}

}  // namespace aliquot::kubectl

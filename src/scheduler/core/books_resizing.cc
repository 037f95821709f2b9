// The part of Books that resizes running pods.
//
// Growth is booked before it is written. The write can land only on the version of the pod that it
// was made for, so the next version that the watch shows is the truth, and replaces the booking.
#include "scheduler/core/books.h"

namespace aliquot::scheduler {

void Books::NoteResize(const PodView& view) {
  if (view.resize) {
    resizes_[view.id.uid] = {view};
  } else {
    resizes_.erase(view.id.uid);
  }
}

std::optional<ResizeStep> Books::TakeResizeStep(placement::SwapFactor factor, Time now) {
  for (auto& [uid, resize] : resizes_) {
    if (resize.due > now) continue;
    resize.repeated = resize.sent.has_value();
    if (!resize.sent) resize.sent = NextResizeStep(resize.pod, cluster_, roster_, factor);
    if (!resize.sent) continue;
    resize.due = now + kResizeRetryTime;
    const ResizeStep& step = *resize.sent;
    if (step.booking && step.status.state == kube::ResizeStatus::State::kBooked) {
      cluster_.Book(*step.booking);
    }
    return step;
  }
  return std::nullopt;
}

void Books::ResizeNotWritten(const ResizeStep& step) {
  const auto found = resizes_.find(step.pod.uid);
  if (found == resizes_.end()) return;
  Resize& resize = found->second;
  if (resize.pod.resize->version != step.version || resize.repeated) return;
  resize.sent.reset();
  if (!step.booking || !resize.pod.booking) return;
  Rebook(step.pod.uid, [&] { cluster_.Book(*resize.pod.booking); });
}

}  // namespace aliquot::scheduler

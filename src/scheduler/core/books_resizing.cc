// The part of Books that resizes running pods.
//
// Growth is booked before it is written. The write can land only on the version of the pod that it
// was made for, so the next version that the watch shows is the truth, and replaces the booking.
#include <utility>

#include "scheduler/core/books.h"

namespace aliquot::scheduler {
namespace {

constexpr std::chrono::milliseconds kResizePatience{200};

bool IsRefusal(const std::optional<ResizeStep>& step) {
  return step && step->status.state == kube::ResizeStatus::State::kRefused;
}

}  // namespace

void Books::NoteResize(const PodView& view) {
  if (view.resize) {
    resizes_[view.id.uid] = {view};
  } else {
    resizes_.erase(view.id.uid);
  }
}

// A refusal is final, so it must not rest on a guess, nor on room that counts twice: as a victim's,
// and as reserved for the pod that will have it next.
bool Books::MayFitSoon(const PodView& pod, placement::SwapFactor factor) {
  const std::vector<placement::Booking> aside = SetHoldsAside("");
  for (auto& [uid, reservation] : reservations_) {
    const placement::Booking& room = reservation.room.booking;
    if (!residents_.HasLeaving(room.node)) continue;
    if (std::exchange(reservation.booked, false)) cluster_.Release(room.uid);
  }
  const bool fits = !IsRefusal(NextResizeStep(pod, cluster_, roster_, factor));
  for (const placement::Booking& hold : aside) cluster_.Book(hold);
  ApplyReservations();
  return fits;
}

std::optional<ResizeStep> Books::TakeResizeStep(placement::SwapFactor factor, Time now) {
  for (auto& [uid, resize] : resizes_) {
    if (resize.due > now) continue;
    resize.repeated = resize.sent.has_value();
    if (!resize.sent) {
      resize.sent = NextResizeStep(resize.pod, cluster_, roster_, factor);
      if (IsRefusal(resize.sent) && !resize.pod.resize->booked && MayFitSoon(resize.pod, factor)) {
        resize.sent.reset();
        resize.due = now + kResizePatience;
      }
    }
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

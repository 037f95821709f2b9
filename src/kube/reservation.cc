#include "kube/reservation.h"

#include "kube/annotations.h"
#include "kube/field.h"
#include "kube/json.h"

namespace aliquot::kube {

Reservation DecodeReservation(std::string_view text, const placement::Pod& pod,
                              const placement::Vendor& vendor) {
  const std::vector<Value> values = ParseJson(text);
  if (values.size() != 1) throw BadInput(0, std::string(kReservationKey) + ": must be one object");
  const Field root(values.front(), kReservationKey);
  if (root["version"].RequiredName() != std::to_string(kReservationVersion)) {
    root["version"].Fail("is not one that this release reads");
  }
  Reservation reservation{root["node"].RequiredName(),
                          DecodeSlices(root["devices"].Text(), pod, vendor, kReservationKey)};
  DecodeInstances(root["instances"].Text(), reservation.containers);
  return reservation;
}

std::string EncodeReservation(const Reservation& reservation, const std::string& id) {
  std::vector<Member> members = {{"version", Value::Number(kReservationVersion)},
                                 {"id", Value::String(id)},
                                 {"node", Value::String(reservation.node)},
                                 {"devices", Value::String(EncodeSlices(reservation.containers))}};
  if (std::string instances = EncodeInstances(reservation.containers); !instances.empty()) {
    members.push_back({"instances", Value::String(std::move(instances))});
  }
  return ToJson(Value::Map(std::move(members)));
}

}  // namespace aliquot::kube

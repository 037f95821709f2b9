#include "kube/reservation.h"

#include "kube/annotations.h"
#include "kube/field.h"
#include "kube/json.h"
#include "kube/json_annotation.h"

namespace aliquot::kube {

Reservation DecodeReservation(std::string_view text, const placement::Pod& pod,
                              const placement::Vendor& vendor) {
  const Value value = ParseObjectAnnotation(kReservationKey, text);
  const Field root(value, kReservationKey);
  RequireVersion(root["version"], kReservationVersion);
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

// What the Secret should hold, as a function of what it holds and of the time.
//
// With a third of its life left, a certificate gets a successor, which first joins the bundle. Only
// when API servers have had time to learn of it is it served. The old one stays in the bundle until
// it expires, so a replica that is slow to switch is still trusted.
#pragma once

#include "scheduler/tls/certificate.h"

namespace aliquot::tls {

// The Secret's entries, all PEM. Each may be empty or damaged.
struct Stored {
  std::string certificate;
  std::string key;
  std::string next_certificate;
  std::string next_key;
  std::string bundle;

  bool operator==(const Stored&) const = default;
};

struct Circumstances {
  Names names;
  std::chrono::seconds lifetime;
  Time now;
  bool next_is_trusted;  // By every API server, as far as can be told.
};

// Returns `stored` itself if nothing is due.
Stored Renew(const Stored& stored, const Circumstances& circumstances);

}  // namespace aliquot::tls

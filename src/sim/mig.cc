#include "sim/mig.h"

namespace aliquot::sim {
namespace {

constexpr MigProfile kA100Profiles[] = {{"1g.5gb", 0, 19, 1, 7, 14, 4864, 1, 0b1111111},
                                        {"1g.5gb+me", 7, 20, 1, 1, 14, 4864, 1, 0b1111111},
                                        {"1g.10gb", 9, 15, 1, 4, 14, 9856, 2, 0b1010101},
                                        {"2g.10gb", 1, 14, 2, 3, 28, 9856, 2, 0b10101},
                                        {"3g.20gb", 2, 9, 3, 2, 42, 19968, 4, 0b10001},
                                        {"4g.20gb", 3, 5, 4, 1, 56, 19968, 4, 0b1},
                                        {"7g.40gb", 4, 0, 7, 1, 98, 40192, 8, 0b1}};

constexpr MigProfile kH100Profiles[] = {{"1g.10gb", 0, 19, 1, 7, 16, 9984, 1, 0b1111111},
                                        {"1g.10gb+me", 7, 20, 1, 1, 16, 9984, 1, 0b1111111},
                                        {"1g.20gb", 9, 15, 1, 4, 26, 20096, 2, 0b1010101},
                                        {"2g.20gb", 1, 14, 2, 3, 32, 20096, 2, 0b10101},
                                        {"3g.40gb", 2, 9, 3, 2, 60, 40448, 4, 0b10001},
                                        {"4g.40gb", 3, 5, 4, 1, 64, 40448, 4, 0b1},
                                        {"7g.80gb", 4, 0, 7, 1, 132, 81152, 8, 0b1}};

constexpr Model kModels[] = {{"A100", "Aliquot Simulated A100-SXM4-40GB", 40960, kA100Profiles},
                             {"H100", "Aliquot Simulated H100 80GB HBM3", 81559, kH100Profiles}};

}  // namespace

const Model* Model::Named(std::string_view word) {
  for (const Model& model : kModels) {
    if (model.word == word) return &model;
  }
  return nullptr;
}

const MigProfile* Model::WithId(unsigned id) const {
  for (const MigProfile& profile : profiles) {
    if (profile.id == id) return &profile;
  }
  return nullptr;
}

}  // namespace aliquot::sim

#include "math/matrix.h"

namespace filprove {

FrMatrix multiply(const FrMatrix& a, const FrMatrix& b) {
  FrMatrix product(a.size(), FrVector(b[0].size()));
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t k = 0; k < b.size(); ++k) {
      for (size_t j = 0; j < b[k].size(); ++j) product[i][j] += a[i][k] * b[k][j];
    }
  }
  return product;
}

// Gauss-Jordan in place: each column, once eliminated, holds that column of the inverse.
FrMatrix invert(FrMatrix matrix) {
  for (size_t p = 0; p < matrix.size(); ++p) {
    FrVector& pivot = matrix[p];
    const Fr scale = pivot[p].inverse();
    pivot[p] = Fr::one();
    for (Fr& entry : pivot) entry *= scale;
    for (FrVector& row : matrix) {
      if (&row == &pivot) continue;
      const Fr factor = row[p];
      row[p] = Fr();
      for (size_t j = 0; j < row.size(); ++j) row[j] -= factor * pivot[j];
    }
  }
  return matrix;
}

}  // namespace filprove

#include "math/matrix.h"

namespace filprove {

Fr dot(std::span<const Fr> a, std::span<const Fr> b) {
  Fr sum;
  for (size_t i = 0; i < a.size(); ++i) sum += a[i] * b[i];
  return sum;
}

FrVector multiply(const FrMatrix& matrix, std::span<const Fr> column) {
  FrVector product;
  for (const FrVector& row : matrix) product.push_back(dot(row, column));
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

// A stationary Poisson hidden Markov model that reports every smoothing probability.
#include <TMB.hpp>

template <class Type>
Type objective_function<Type>::operator()() {
  DATA_VECTOR(count);
  PARAMETER_VECTOR(log_rate);
  PARAMETER_VECTOR(logits);  // off-diagonal, row by row
  const int n_rows = count.size(), n_states = log_rate.size();

  matrix<Type> transitions(n_states, n_states);
  for (int from = 0, next = 0; from < n_states; from++) {
    for (int to = 0; to < n_states; to++)
      transitions(from, to) = from == to ? Type(1) : exp(logits(next++));
    transitions.row(from) /= transitions.row(from).sum();
  }

  // The stationary distribution d solves d (I - transitions + ones) = (1, ..., 1).
  matrix<Type> system = matrix<Type>::Identity(n_states, n_states) - transitions;
  system.array() += Type(1);
  matrix<Type> predicted = atomic::matinv(system).colwise().sum();

  vector<Type> rate = exp(log_rate);
  matrix<Type> density(n_rows, n_states);
  for (int row = 0; row < n_rows; row++)
    for (int state = 0; state < n_states; state++)
      density(row, state) = dpois(count(row), rate(state));

  // Forward: `probability` holds the filtered probabilities.
  matrix<Type> probability(n_rows, n_states);
  vector<Type> scale(n_rows);
  for (int row = 0; row < n_rows; row++) {
    probability.row(row) = predicted.cwiseProduct(density.row(row));
    scale(row) = probability.row(row).sum();
    probability.row(row) /= scale(row);
    predicted = probability.row(row).lazyProduct(transitions);
  }

  // Backward: they become the smoothed ones.
  matrix<Type> backward = matrix<Type>::Ones(1, n_states);
  for (int row = n_rows - 1; row > 0; row--) {
    matrix<Type> weight = backward.cwiseProduct(density.row(row)) / scale(row);
    backward = weight.lazyProduct(transitions.transpose());
    probability.row(row - 1).array() *= backward.array();
  }

  ADREPORT(probability);
  return -log(scale).sum();
}

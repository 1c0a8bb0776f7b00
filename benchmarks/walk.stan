// The switching walk of docs/walk.md for one planar track, with the states summed out.
data {
  int<lower=1> n_states;
  int<lower=3> n_nodes;
  int<lower=1> n_fixes;
  array[n_fixes] int<lower=2, upper=n_nodes> node;  // ends the fix's interval
  vector<lower=0, upper=1>[n_fixes] share;
  matrix[n_fixes, 2] fix;
  matrix<lower=0>[n_fixes, 2] scale;
  real<lower=0> df;
  real<lower=0> noise_prior;
}
transformed data {
  array[n_fixes] int node_before;
  for (j in 1:n_fixes) {
    node_before[j] = node[j] - 1;
  }
}
parameters {
  simplex[n_states + 1] spacing;  // uniform, so its running sums are uniform on the ordered set
  vector<lower=0>[2] noise;
  array[n_states] simplex[n_states] transition;
  matrix[n_nodes, 2] position;
}
transformed parameters {
  vector[n_states] persistence = cumulative_sum(spacing[1:n_states]);
}
model {
  matrix[n_states, n_nodes - 2] log_density = rep_matrix(0, n_states, n_nodes - 2);
  vector[n_fixes] squared_error = rep_vector(0, n_fixes);
  matrix[n_states, n_states] switching;
  for (state in 1:n_states) {
    switching[state] = transition[state]';
  }
  for (axis in 1:2) {
    vector[n_nodes] z = position[:, axis];
    vector[n_nodes - 1] steps = (z[2:] - z[:n_nodes - 1]) / noise[axis];
    squared_error += square((fix[:, axis] - share .* z[node] - (1 - share) .* z[node_before]) ./ scale[:, axis]);
    for (state in 1:n_states) {
      log_density[state] -= 0.5 * square(steps[2:] - persistence[state] * steps[:n_nodes - 2])';
    }
    target += -0.5 * square(steps[1]) - (n_nodes - 1) * log(noise[axis]);
  }
  noise ~ normal(0, noise_prior);
  target += hmm_marginal(log_density, switching, rep_vector(1.0 / n_states, n_states));
  target += -(df + 2) / 2 * sum(log1p(squared_error / df));
}

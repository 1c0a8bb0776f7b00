# One fit with standard errors by moveHMM. common.R describes the inputs.
#
# With a covariate, moveHMM has no stationary start. It estimates one initial distribution
# for all tracks instead, so its log-likelihood differs a little from those of the others.

script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
folder <- dirname(gsub("~+~", " ", script, fixed = TRUE))  # Rscript encodes spaces
source(file.path(folder, "common.R"))
suppressPackageStartupMessages(library(moveHMM))

# The table that prepData() would give. The fit does not use its coordinates.
as_move_data <- function(data) {
  table <- data.frame(ID = factor(data$id), step = data$step, angle = data$angle, x = 0, y = 0)
  table$covariate <- data$covariate
  structure(table, class = c("moveData", "data.frame"))
}

fit_movehmm <- function(data, start) {
  n_states <- length(start$step_mean)
  has_covariate <- isTRUE(start$covariate)
  logits <- transition_logits(start$transition_matrix)

  model <- fitHMM(
    as_move_data(data),
    nbStates = n_states,
    stepPar0 = c(start$step_mean, start$step_sd),
    anglePar0 = c(start$angle_mean, start$angle_concentration),
    angleMean = if (is.null(start$angle_mean)) numeric(n_states),
    beta0 = if (has_covariate) rbind(logits, 0) else rbind(logits),
    formula = if (has_covariate) ~covariate else ~1,
    stationary = !has_covariate
  )
  # The covariance of the estimates. CI() would also simulate intervals for the turns,
  # which is more than the others are asked to do.
  MASS::ginv(model$mod$hessian)
  list(log_likelihood = -model$mod$minimum)
}

print_result(time_fit(fit_movehmm, read_inputs()), "moveHMM")

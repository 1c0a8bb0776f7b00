# One fit with standard errors by LaMa with RTMB. common.R describes the inputs.

script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
folder <- dirname(gsub("~+~", " ", script, fixed = TRUE))  # Rscript encodes spaces
source(file.path(folder, "common.R"))
suppressPackageStartupMessages(library(LaMa))

# LaMa recommends this setting for up to five states.
invisible(TapeConfig(matmul = "plain"))

negative_log_likelihood <- function(data, has_covariate) {
  has_step <- which(!is.na(data$step))
  has_angle <- which(!is.na(data$angle))
  first_rows <- which(!duplicated(data$id))

  function(par) {
    n_states <- length(par$log_mean)
    densities <- AD(matrix(1, nrow(data), n_states))
    for (state in seq_len(n_states)) {
      densities[has_step, state] <- dgamma2(
        data$step[has_step], exp(par$log_mean[state]), exp(par$log_sd[state])
      )
      densities[has_angle, state] <- densities[has_angle, state] * dvm(
        data$angle[has_angle], par$angle_mean[state], exp(par$log_concentration[state])
      )
    }

    if (has_covariate) {
      matrices <- tpm_g(data$covariate, par$logits, byrow = TRUE, report = FALSE)
      initial <- AD(matrix(0, length(first_rows), n_states))
      for (track in seq_along(first_rows)) {
        initial[track, ] <- stationary(matrices[, , first_rows[track]])
      }
      -forward_g(initial, matrices, densities, trackID = data$id, report = FALSE)
    } else {
      transitions <- tpm(par$logits, byrow = TRUE)
      -forward(stationary(transitions), transitions, densities, trackID = data$id, report = FALSE)
    }
  }
}

fit_lama <- function(data, start) {
  n_states <- length(start$step_mean)
  has_covariate <- isTRUE(start$covariate)
  free_mean <- !is.null(start$angle_mean)
  logits <- transition_logits(start$transition_matrix)
  par <- list(
    log_mean = log(start$step_mean),
    log_sd = log(start$step_sd),
    angle_mean = if (free_mean) as.numeric(start$angle_mean) else numeric(n_states),
    log_concentration = log(start$angle_concentration),
    logits = if (has_covariate) cbind(logits, 0) else logits
  )
  fixed <- if (free_mean) list() else list(angle_mean = factor(rep(NA, n_states)))

  model <- MakeADFun(negative_log_likelihood(data, has_covariate), par, map = fixed, silent = TRUE)
  optimum <- nlminb(model$par, model$fn, model$gr, control = list(iter.max = 1e4, eval.max = 1e4))
  sdreport(model)
  list(log_likelihood = -optimum$objective)
}

print_result(time_fit(fit_lama, read_inputs()), "LaMa")

# A semi-Markov or continuous-time fit of gamma steps, with standard errors, by LaMa with RTMB.
#
# Beside what common.R describes, start.json has `process` ("stays" or "continuous") and, for stays, `n_ages`.
# In continuous time data.csv has `time`. Both have two states and a stationary start.

script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
folder <- dirname(gsub("~+~", " ", script, fixed = TRUE))  # Rscript encodes spaces
source(file.path(folder, "common.R"))
suppressPackageStartupMessages(library(LaMa))

fit_process <- function(data, start) {
  odds <- exp(transition_logits(start$transition_matrix))
  par <- list(log_mean = log(start$step_mean), log_sd = log(start$step_sd))
  if (start$process == "stays") {
    par <- c(par, list(log_later_rows = -log(odds), log_size = c(0.5, 0.5)))
  } else {
    invisible(TapeConfig(matmul = "plain"))
    par$log_rate <- log(odds / median(diff(data$time)))
  }

  negative_log_likelihood <- function(par) {
    densities <- AD(matrix(1, nrow(data), 2))
    for (state in 1:2) densities[, state] <- dgamma2(data$step, exp(par$log_mean[state]), exp(par$log_sd[state]))
    if (start$process == "stays") {
      stays <- lapply(1:2, function(state) {
        size <- exp(par$log_size[state])
        dnbinom(seq_len(start$n_ages) - 1, size, size / (size + exp(par$log_later_rows[state])))
      })
      -forward_hsmm(stays, 1 - diag(2), densities, report = FALSE)
    } else {
      rates <- generator(par$log_rate, byrow = TRUE, report = FALSE)
      -forward_g(stationary_cont(rates), tpm_cont(rates, diff(data$time), report = FALSE), densities, report = FALSE)
    }
  }

  model <- MakeADFun(negative_log_likelihood, par, silent = TRUE)
  optimum <- nlminb(model$par, model$fn, model$gr, control = list(iter.max = 1e4, eval.max = 1e4))
  sdreport(model)
  list(log_likelihood = -optimum$objective)
}

print_result(time_fit(fit_process, read_inputs()), "LaMa")

# One fit with standard errors by hmmTMB. common.R describes the inputs.
#
# start.json may also give a `structure` for all the transitions:
#
#   "smooth"  a penalised cubic spline of the covariate, with 8 basis functions; steps only
#   "random"  a random intercept by id
#
# `log_likelihood` is then the marginal one, by the Laplace approximation, and
# `random_effect_sd` lists the standard deviations by transition (1 to 2, then 2 to 1).
#
# hmmTMB keeps a turn's mean inside (-pi, pi), so it can neither start at pi nor cross it.

script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
folder <- dirname(gsub("~+~", " ", script, fixed = TRUE))  # Rscript encodes spaces
source(file.path(folder, "common.R"))
suppressPackageStartupMessages(library(hmmTMB))

# In hmmTMB the covariate of row t governs the move from t to t + 1. Moving the observations
# down a row, below an empty one, gives our convention and keeps the stationary start.
delay_observations <- function(track) {
  rows <- seq_len(nrow(track))
  delayed <- track[c(NA, rows), ]
  delayed$id <- track$id[1]
  delayed$covariate <- track$covariate[c(rows, nrow(track))]
  delayed
}

transition_formula <- function(kind) {
  switch(kind,
    constant = ~1,
    linear = ~covariate,
    smooth = ~ s(covariate, k = 8, bs = "cs"),
    random = ~ s(ID, bs = "re"),
    stop("`structure` must be \"smooth\" or \"random\"", call. = FALSE)
  )
}

observation_model <- function(data, start, with_turns) {
  n_states <- length(start$step_mean)
  families <- list(step = "gamma2")
  par <- list(step = list(mean = start$step_mean, sd = start$step_sd))
  fixed <- NULL
  if (with_turns) {
    families$angle <- "vm"
    par$angle <- list(mu = start$angle_mean, kappa = start$angle_concentration)
    if (is.null(start$angle_mean)) {
      par$angle$mu <- numeric(n_states)
      means <- sprintf("angle.mu.state%d.(Intercept)", seq_len(n_states))
      fixed <- list(obs = setNames(rep(NA, n_states), means))
    }
  }
  Observation$new(data = data, dists = families, n_states = n_states, par = par, fixpar = fixed)
}

fit_hmmtmb <- function(data, start) {
  kind <- start$structure
  if (is.null(kind)) kind <- if (isTRUE(start$covariate)) "linear" else "constant"
  if (kind %in% c("linear", "smooth")) {
    data <- do.call(rbind, lapply(split(data, data$id), delay_observations))
  }
  data$ID <- factor(data$id)

  chain <- MarkovChain$new(
    data = data,
    n_states = length(start$step_mean),
    formula = transition_formula(kind),
    tpm = start$transition_matrix,
    initial_state = "stationary"
  )
  model <- HMM$new(obs = observation_model(data, start, kind != "smooth"), hid = chain)
  model$fit(silent = TRUE)  # includes the standard errors

  result <- list(log_likelihood = -model$out()$objective)
  if (!is.null(start$structure)) result$random_effect_sd <- as.vector(model$sd_re()$hid)
  result
}

print_result(time_fit(fit_hmmtmb, read_inputs()), "hmmTMB")

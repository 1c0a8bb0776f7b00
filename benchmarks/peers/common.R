# What the peers' scripts share. Each is run as
#
#   Rscript SCRIPT data.csv start.json
#
# and prints one line of JSON with `seconds`, `log_likelihood` and `version`.
#
# The movement scripts fit gamma steps and von Mises turns from a stationary start.
#
# data.csv    step, angle, and optionally id and covariate; each track's rows are contiguous
# start.json  step_mean, step_sd, angle_concentration   lists by state
#             angle_mean          a list by state, or null to fix the means at 0
#             transition_matrix   a list of rows
#             covariate           true for a slope, starting at 0, in each off-diagonal logit
#
# The covariate of row t governs the move from t - 1 to t.

read_inputs <- function() {
  paths <- commandArgs(trailingOnly = TRUE)
  if (length(paths) != 2) stop("usage: Rscript SCRIPT data.csv start.json", call. = FALSE)
  data <- read.csv(paths[1])
  data$id <- if ("id" %in% names(data)) match(data$id, unique(data$id)) else 1L
  list(data = data, start = jsonlite::fromJSON(paths[2]))
}

# The off-diagonal logits, row by row, with staying as the reference.
transition_logits <- function(transition_matrix) {
  logits <- t(log(transition_matrix / diag(transition_matrix)))
  logits[row(logits) != col(logits)]
}

# The list that `work()` returns, with its wall time added as `seconds`.
timed <- function(work) {
  seconds <- system.time(result <- work())[["elapsed"]]
  c(list(seconds = seconds), result)
}

# Times `fit(data, start)` after a short untimed fit, in which R loads and byte-compiles
# what it needs. That fit may have too few rows to succeed, which does not matter.
time_fit <- function(fit, inputs) {
  position <- ave(inputs$data$id, inputs$data$id, FUN = seq_along)
  few_rows <- inputs$data[position <= 50 & inputs$data$id <= 3, ]
  try(suppressWarnings(fit(few_rows, inputs$start)), silent = TRUE)
  timed(function() fit(inputs$data, inputs$start))
}

print_result <- function(result, package) {
  result$version <- as.character(packageVersion(package))
  writeLines(jsonlite::toJSON(result, auto_unbox = TRUE, digits = NA))
}

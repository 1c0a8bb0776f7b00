# Standard errors of every smoothing probability of a stationary Poisson HMM, by TMB.
#
# data.csv    count: one series with no missing values
# start.json  rate, a list by state, and transition_matrix, a list of rows
#
# `seconds` is the time of sdreport() alone. `p1` and `p1_se` are, row by row, the probability
# of the state with the lowest fitted rate and its standard error.

script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
folder <- dirname(gsub("~+~", " ", script, fixed = TRUE))  # Rscript encodes spaces
source(file.path(folder, "common.R"))
suppressPackageStartupMessages(library(TMB))

# Compiles the template into the user's cache, once for each version of it, of TMB and of R.
load_template <- function(name) {
  template <- file.path(folder, paste0(name, ".cpp"))
  key <- paste(getRversion(), packageVersion("TMB"), tools::md5sum(template), sep = "-")
  cache <- file.path(tools::R_user_dir("movestate", "cache"), key)
  library_path <- dynlib(file.path(cache, name))
  if (!file.exists(library_path)) {
    dir.create(cache, recursive = TRUE, showWarnings = FALSE)
    file.copy(template, cache)
    previous <- setwd(cache)
    on.exit(setwd(previous))
    # Here sdreport() takes half as long with CppAD as with TMBad.
    # A separate process keeps the compiler's messages out of the result.
    code <- bquote(
      TMB::compile(.(basename(template)), "-O2 -g0", safebounds = FALSE, framework = "CppAD")
    )
    status <- system2(
      file.path(R.home("bin"), "Rscript"), c("-e", shQuote(deparse1(code))),
      stdout = "compile.log", stderr = "compile.log"
    )
    if (status != 0) stop("compilation failed: see compile.log in ", cache, call. = FALSE)
  }
  invisible(dyn.load(library_path))
}

inputs <- read_inputs()
load_template("tmb_intervals")
model <- MakeADFun(
  data = list(count = inputs$data$count),
  parameters = list(
    log_rate = log(inputs$start$rate),
    logits = transition_logits(inputs$start$transition_matrix)
  ),
  DLL = "tmb_intervals",
  silent = TRUE
)
optimum <- nlminb(model$par, model$fn, model$gr, control = list(iter.max = 1e4, eval.max = 1e4))

# getReportCovariance = FALSE would save memory, but no time.
timing <- timed(function() list(report = sdreport(model)))

report <- timing$report
lowest <- which.min(as.list(report, "Estimate")$log_rate)
result <- list(
  seconds = timing$seconds,
  log_likelihood = -optimum$objective,
  p1 = as.list(report, "Estimate", report = TRUE)$probability[, lowest],
  p1_se = as.list(report, "Std. Error", report = TRUE)$probability[, lowest]
)
print_result(result, "TMB")

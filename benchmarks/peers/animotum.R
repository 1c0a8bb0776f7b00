# CPU seconds of aniMotum's correlated random walk and of its one-step-ahead residuals, on the fixes in a CSV file.
suppressPackageStartupMessages(library(aniMotum))

arguments <- commandArgs(trailingOnly = TRUE)
fixes <- read.csv(arguments[1], colClasses = c(id = "character", lc = "character"))
fixes$date <- as.POSIXct(fixes$date, tz = "UTC")

cpu <- function(expression) sum(system.time(expression)[c("user.self", "sys.self")])
# The speed filter is off, so that both programs fit the same fixes.
fitting <- function() fit_ssm(fixes, model = "crw", spdf = FALSE, control = ssm_control(verbose = 0))
seconds <- c(fit = min(cpu(fit <- fitting()), cpu(fitting())))
seconds["residuals"] <- if ("residuals" %in% arguments[-1]) cpu(osar(fit)) else NaN
cat("\n", seconds, all(fit$converged), "\n")

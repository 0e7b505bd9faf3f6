# Load the data and the workload that timing.py wrote. Then, for each number of seconds that arrives,
# run it for that long, and print its value and its times.
options(warn = -1)
library(splines)
columns <- lapply(jsonlite::read_json("levels.json"), unlist)
data <- as.data.frame(sapply(names(columns), simplify = FALSE, function(name) {
  values <- readBin(name, "double", file.size(name) / 8)
  labels <- columns[[name]]
  if (is.null(labels)) values else if (name == "text") labels[values + 1] else factor(labels[values + 1], labels)
}))
suppressMessages(source("workload.R"))
requests <- file("stdin", "r")
while (length(seconds <- as.numeric(readLines(requests, 1)))) {
  times <- NULL
  while (is.null(times) || sum(times) < seconds) suppressMessages({
    start <- Sys.time()
    value <- run()
    times <- c(times, as.numeric(Sys.time()) - as.numeric(start))
  })
  cat(format(value, digits = 15), times, "\n")
  flush(stdout())
}

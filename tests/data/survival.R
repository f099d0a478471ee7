# Writes cohort.csv, which is simulated, and cohort_models.csv. Run it in this folder.
library(survival)
set.seed(1)

n <- 400
people <- data.frame(id = 1:n, sex = sample(c("F", "M"), n, TRUE), age = sample(40:80, n, TRUE),
                     site = sample(1:4, n, TRUE), entry = sample(0:5, n, TRUE))
rows <- people[rep(1:n, each = 3), ]
rows$a <- round(rlnorm(3 * n, 1, 0.5), 2)
rows$b <- round(0.5 * rows$a + rnorm(3 * n), 2)
rows$stop <- rows$entry + ave(sample(1:6, 3 * n, TRUE), rows$id, FUN = cumsum)
rows$start <- ave(seq_len(3 * n), rows$id, FUN = function(i) c(rows$entry[i[1]], head(rows$stop[i], -1)))
rows$event <- rbinom(3 * n, 1, plogis(-2.3 + 0.15 * rows$a * (1 + (rows$sex == "M")) + 0.03 * (rows$age - 60)))
rows <- rows[ave(rows$event, rows$id, FUN = function(e) cumsum(e) - e) == 0, ]
rows$size <- round(runif(nrow(rows), 5, 200))
rows$count <- rnbinom(nrow(rows), mu = rows$size * exp(-4 + 0.1 * rows$a), size = 3)
write.csv(rows, "cohort.csv", row.names = FALSE, quote = FALSE)

last <- rows[!duplicated(rows$id, fromLast = TRUE), ]
models <- list(
  plain = coxph(Surv(stop, event) ~ a + b + age, last),
  late = coxph(Surv(entry, stop, event) ~ a + b + age + strata(site, sex), last),
  changing = coxph(Surv(start, stop, event) ~ a + b + age + strata(site), rows),
  by_sex = coxph(Surv(start, stop, event) ~ a:sex + b:sex + age + sex, rows),
  counts = glm(count ~ a + b + age + offset(log(size)), quasipoisson, last, control = list(epsilon = 1e-13))
)
found <- do.call(rbind, lapply(names(models), function(name) {
  fit <- models[[name]]
  data.frame(model = name, term = names(coef(fit)), estimate = coef(fit), se = sqrt(diag(vcov(fit))))
}))
times <- sort(rows$stop[rows$event == 1])
rank_among_events <- function(t) findInterval(t, times) + findInterval(t, times, left.open = TRUE)
drift <- cox.zph(models$changing, rank_among_events)$table[1:3, "p"]
scores <- colSums(residuals(models$changing, "score")[rows$id <= 100, ])
more <- data.frame(model = rep(c("drift", "scores"), each = 3), term = c("a", "b", "age"), estimate = c(drift, scores), se = NA)
write.csv(rbind(found, more), "cohort_models.csv", row.names = FALSE, quote = FALSE)

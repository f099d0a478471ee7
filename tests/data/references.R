# Writes jura_loadings.csv and the meuse_*.csv that README.md credits to it.
# Run it in this folder, with mgcv and gstat.
library(mgcv)
library(gstat)

jura <- read.csv("jura_pred.csv")
metals <- c("Cd", "Co", "Cr", "Cu", "Ni", "Pb", "Zn")
# The basis depends a little on the unit of length, which Mixatlas sets by the sites' spread.
xy <- scale(jura[c("Xloc", "Yloc")], scale = FALSE)
xy <- data.frame(xy / sqrt(mean(xy^2)))
spline <- smoothCon(s(Xloc, Yloc, k = 10), xy, absorb.cons = FALSE)[[1]]$X
design <- qr(cbind(spline, model.matrix(~ factor(Rock), jura)[, -1]))

loadings <- function(method, share) {
  x <- scale(sqrt(as.matrix(jura[metals])))
  found <- NULL
  for (k in 1:3) {
    v <- rep(1, ncol(x))
    penalty <- 0
    for (pass in 1:2) {
      for (step in 1:3000) {
        u <- if (method == "predictive") qr.fitted(design, x %*% v) else x %*% v
        u <- u / sqrt(sum(u^2))
        y <- drop(crossprod(x, u))
        v <- sign(y) * pmax(abs(y) - penalty, 0)
      }
      penalty <- share * max(abs(y))
    }
    x <- x - u %*% v
    found <- cbind(found, v / sqrt(sum(v^2)) * sign(v[which.max(abs(v))]))
  }
  colnames(found) <- paste0("pc", 1:3)
  data.frame(method, penalty = share, variable = metals, round(found, 10))
}
cases <- expand.grid(c("traditional", "predictive"), c(0, 0.3), stringsAsFactors = FALSE)
write.csv(do.call(rbind, Map(loadings, cases[[1]], cases[[2]])), "jura_loadings.csv", row.names = FALSE)

cells <- read.csv("meuse_grid.csv")[seq(1, 3103, 100), ]
kriged <- krige(log(zinc) ~ dist, ~ x + y, read.csv("meuse.csv"), cells, vgm(0.2, "Sph", 900, 0.05))
write.csv(data.frame(cells[c("x", "y", "dist")], pred = kriged$var1.pred, se = sqrt(kriged$var1.var)),
          "meuse_spherical.csv", row.names = FALSE)

stretched <- lapply(c(exponential = "Exp", gaussian = "Gau"), function(family) {
  model <- vgm(1e5, family, 600, 2e4, anis = c(35, 0.4))
  setNames(krige(zinc ~ 1, ~ x + y, read.csv("meuse.csv"), cells, model)[3:4], c("pred", "var"))
})
stretched <- do.call(cbind, stretched)
write.csv(setNames(stretched, sub(".", "_", names(stretched), fixed = TRUE)), "meuse_anisotropic.csv", row.names = FALSE)

samples <- read.csv("meuse.csv")
centres <- read.csv("meuse_grid.csv")[seq(40, 3103, 250), c("x", "y")]
points <- expand.grid(x = seq(-90, 90, 20), y = seq(-90, 90, 20))
blocks <- krige(zinc ~ 1, ~ x + y, samples, centres, vgm(120000, "Exp", 400, 20000), block = points)
write.csv(setNames(signif(blocks, 12), c("x", "y", "pred", "var")), "meuse_block_kriging.csv", row.names = FALSE)

# gstat adds the inverse of a weight to that sample's variance. No cell lies on a sample.
errors <- round(0.2 * samples$zinc * seq_len(nrow(samples)) %% 3 + 10, 1)
kriged <- krige(zinc ~ dist, ~ x + y, samples, cells, vgm(1e5, "Exp", 400, 2e4), weights = 1 / errors^2)
write.csv(data.frame(cells[c("x", "y", "dist")], pred = kriged$var1.pred, se = sqrt(kriged$var1.var)),
          "meuse_known_errors.csv", row.names = FALSE)

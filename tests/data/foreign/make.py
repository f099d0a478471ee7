"""Write the stored models and their libraries' own predictions. Run it here, with each XGBoost."""

import lightgbm
import pandas as pd
import xgboost

meuse = pd.read_csv("../meuse.csv")
rows = meuse[["dist", "elev"]]
dropout = {"max_depth": 2, "rate_drop": 0.5, "seed": 1}
booster = xgboost.train(dropout, xgboost.DMatrix(rows, meuse["zinc"]), 12)
release = "_".join(xgboost.__version__.split(".")[:2])
booster.save_model(f"xgboost_{release}_dropout.json")
options = {"num_leaves": 4, "verbose": -1}
light = lightgbm.train(options, lightgbm.Dataset(rows, meuse["zinc"]), 3)
light.save_model("lightgbm_4.txt")
predicted = rows.assign(
    xgboost=booster.predict(xgboost.DMatrix(rows)), lightgbm=light.predict(rows)
)
predicted[::5].to_csv("predictions.csv", index=False)

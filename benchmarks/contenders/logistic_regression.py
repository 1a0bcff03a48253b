"""What most people would write in place of `wmmd adapt`."""

import pandas as pd
from sklearn.linear_model import LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

source, target = pd.read_csv("source.csv"), pd.read_csv("target.csv")
labels = source.pop("label")
model = make_pipeline(StandardScaler(), LogisticRegressionCV()).fit(source, labels)
chances = pd.DataFrame(model.predict_proba(target), columns=model.classes_)
chances.assign(label=chances.idxmax(axis=1)).to_csv("predictions.csv")

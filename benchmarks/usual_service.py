"""The service that most teams write: FastAPI, a pydantic row, a pandas frame and LightGBM.

python -m benchmarks.usual_service TABLE.parquet TARGET OBJECTIVE PORT
"""

import sys

import lightgbm
import pandas as pd
import uvicorn
from fastapi import FastAPI
from pydantic import create_model


def build_app(features: pd.DataFrame, target: pd.Series, objective: str) -> FastAPI:
    levels = {
        name: pd.CategoricalDtype(values.dropna().unique())
        for name, values in features.select_dtypes(exclude="number").items()
    }
    classes = target.nunique() if objective == "multiclass" else 1
    settings = {"objective": objective, "num_class": classes, "num_threads": 1, "verbose": -1}
    booster = lightgbm.train(settings, lightgbm.Dataset(features.astype(levels), target))
    types = {name: levels.get(name, float) for name in features}
    fields = {name: (str | None if name in levels else float | None, ...) for name in features}
    row_model = create_model("Row", **fields)
    app = FastAPI()

    @app.post("/predict")
    def predict(row: row_model) -> dict:
        frame = pd.DataFrame([row.model_dump()]).astype(types)
        return {"prediction": booster.predict(frame, num_threads=1)[0].tolist()}

    return app


if __name__ == "__main__":
    path, target_name, task, port = sys.argv[1:]
    table = pd.read_parquet(path)
    service = build_app(table.drop(columns=target_name), table[target_name], task)
    uvicorn.run(service, port=int(port), access_log=False, log_level="warning")

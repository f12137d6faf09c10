# Stages run the `python` on PATH: activate the environment that holds tabverdict[train] first.
# Only `tabverdict release` reads work/test.parquet: no stage depends on it.
vars:
  - pipeline_format: 2

stages:
  fingerprint:
    desc: Check params.yaml, and hash the code that each stage imports
    cmd: python -P -m tabverdict stage fingerprint
    always_changed: true
    outs: [work/code]

  validate:
    desc: Read the table and hold it to data/schema.yaml
    cmd: python -P -m tabverdict stage validate
    deps: [work/code/validate, data]
    outs: [work/validated]

  split:
    desc: Set the test rows aside and plan the inner folds
    cmd: python -P -m tabverdict stage split
    deps: [work/code/split, data/schema.yaml, work/validated]
    params: [seed, split]
    outs:
      - work/split
      - work/test_features.parquet
      - work/test.parquet
      - work/sides: {persist: true} # which side each row has been on, so that it stays there

  audit:
    desc: Look for leaks, and stop at a blocking one
    cmd: python -P -m tabverdict stage audit
    deps: [work/code/audit, data/schema.yaml, work/split, work/test_features.parquet]
    params: [seed]
    outs: [work/cleared.json, reports/audit.json]

  features:
    desc: Fit preprocessing within each fold's training rows
    cmd: python -P -m tabverdict stage features
    deps: [work/code/features, data/schema.yaml, work/split, work/cleared.json]
    params: [seed, threads, features]
    outs: [work/features]

  train:
    foreach: ${roster}
    do:
      desc: Train on each fold, then on all development rows
      cmd: python -P -m tabverdict stage train ${key}
      deps: ["work/code/train-${key}", work/split, work/features]
      params: [seed, seeds, threads, device, compute, verdict.metric, "${item.section}"]
      outs: ["work/trained/${key}", "work/timings/${key}.json"]

  calibrate:
    foreach: ${roster}
    do:
      desc: Fit the calibrator and threshold, and write the model file
      cmd: python -P -m tabverdict stage calibrate ${key}
      deps:
        - work/code/calibrate
        - data/schema.yaml
        - work/split
        - work/cleared.json
        - work/features
        - work/trained/${key}
      params: [calibration, decision]
      outs: ["work/calibrated/${key}", "models/${key}.onnx"]

  blend:
    desc: Weigh the trees and the networks into one model file
    cmd: python -P -m tabverdict stage blend
    deps: [work/code/blend, data/schema.yaml, work/split, work/cleared.json, work/features, work/trained]
    params: [roster, calibration, decision]
    outs: [work/blend, models/blend.onnx]

  anchors:
    desc: Score the reference models, which are a constant, a linear model, a naive one and any incumbent
    cmd: python -P -m tabverdict stage anchors
    deps: [work/code/anchors, data/schema.yaml, work/split, work/features]
    params: [calibration, decision, verdict.metric]
    outs: [work/anchors]

  profile:
    desc: Measure what each model file costs to serve and maintain
    cmd: python -P -m tabverdict stage profile
    deps: [work/code/profile, data/schema.yaml, work/split, work/features, work/calibrated, work/blend, work/timings]
    params: [roster, cost]
    outs: [work/profile.json]
    metrics:
      - reports/cost.json: {cache: false}

  evaluate:
    desc: Compare the models out of fold and name the champion
    cmd: python -P -m tabverdict stage evaluate
    deps:
      - work/code/evaluate
      - data/schema.yaml
      - work/split
      - work/calibrated
      - work/blend
      - work/anchors
      - work/profile.json
    params: [seed, roster, decision, verdict]
    outs: [work/evaluation.json, models/champion.onnx]
    metrics:
      - reports/metrics.json: {cache: false}

  report:
    desc: Write the page and its summary
    cmd: python -P -m tabverdict stage report
    deps: [work/code/report, data/schema.yaml, work/evaluation.json, work/profile.json, reports/audit.json]
    outs: [reports/report.html, reports/report.md, reports/plots]

plots:
  - reports/plots/tradeoffs: {x: x, y: y} # each folder is named Y_by_X
  - reports/plots/reliability: {x: predicted, y: observed}
  - reports/plots/learning: {x: step, y: loss}
  - reports/plots/importance.json: {template: bar_horizontal_sorted, x: share, y: column}

# Every setting, at its default. Try one without editing: dvc exp run -S model.n_ensembles=16
# Columns, and the time or entity to split by, are described in data/schema.yaml.

format: 2 # `tabverdict upgrade` moves this on
seed: 0 # decides the validation folds and all training, and never the test rows
seeds: 1 # repeat training this often; the spread enters the verdict's interval
threads: 0 # cores to use; 0 means all
device: auto # where networks train: auto, cpu or cuda

roster: # the models to train, each with the block that configures it; gbt is the baseline
  gbt: {section: gbt}
  mlp: {section: mlp}
  ndtf: {section: model}
  # forest: {section: forest}

split:
  rule: auto # random, time, entity or time_entity; auto follows the schema's time and entity
  seed: 0 # draws the test rows; another value puts rows that were trained on among them
  test_share: 0.2 # rows kept for `tabverdict release`, unless the schema names a test table
  folds: null # inner folds; null adapts to the table's size
  gap: 0 # time left out between training and validation or test rows, such as 30d or 12h

features: # a column's `encoding` in the schema overrides these
  scaling: robust # for networks: robust (median, IQR and a smooth clip), standard or none
  max_tokens: 250000 # most levels of one category that a network tells apart
  min_count: 5 # rarer levels share the unknown bucket; a model file spells out no rarer value
  one_hot_max: 20 # categories with more levels get an embedding
  embedding: 8 # its width
  cross_buckets: 4096 # hash buckets for each of the schema's crosses
  pairs: 12 # most pairs of categories to target-encode, where the pair says more than its parts
  text_tokens: 30000 # most words and word pairs for each text column
  text_components: 16 # SVD components for each text column

gbt: # LightGBM, the baseline
  trials: 0 # random-search trials on top of the shapes below
  class_weight: none # or balanced
  max_rounds: 2000 # early stopping usually ends sooner
  patience: 40 # rounds without a better validation loss before a fit stops
  bagging: 0.8 # share of rows for each tree
  shapes: # each is tried on tables of from_rows to to_rows development rows; validation loss chooses
    small: {leaves: 6, learning_rate: 0.08, min_rows_in_leaf: 20, feature_fraction: 0.5, l2: 1, extra_trees: false, from_rows: 0, to_rows: 150000}
    large: {leaves: 32, learning_rate: 0.05, min_rows_in_leaf: 20, feature_fraction: 0.5, l2: 5, extra_trees: false, from_rows: 0, to_rows: 150000}
    random: {leaves: 32, learning_rate: 0.06, min_rows_in_leaf: 10, feature_fraction: 0.7, l2: 1, extra_trees: true, from_rows: 0, to_rows: 150000}
    huge: {leaves: 63, learning_rate: 0.1, min_rows_in_leaf: 100, feature_fraction: 0.6, l2: 10, extra_trees: false, from_rows: 150000, to_rows: 1000000}
    vast: {leaves: 255, learning_rate: 0.1, min_rows_in_leaf: 300, feature_fraction: 0.8, l2: 10, extra_trees: false, from_rows: 1000000, to_rows: null}

mlp: # multilayer perceptron
  trials: 0 # random-search trials on top of these settings
  class_weight: none # or balanced
  members: 4 # perceptrons that train side by side and are averaged
  layers: 2 # hidden layers
  width: 64 # units in each
  activation: relu # relu, gelu, silu, selu or tanh
  dropout: 0.0 # after each hidden layer
  norm: none # none, batch or layer
  epochs: null # length of the cosine schedule; null adapts to the table's size
  batch_size: null # of the final fit; null adapts to the table's size
  learning_rate: 0.004 # AdamW's peak rate
  weight_decay: 0.05 # AdamW's decoupled decay
  smoothing: 0.08 # share of the latest steps whose weights are averaged
  knots: 8 # piecewise-linear segments for each number
  input_dropout: 0.0 # share of inputs hidden at each step
  category_dropout: 0.1 # share of embedded categories shown as unknown, which trains that bucket
  focal_gamma: 0 # above 0, focal loss replaces log loss

model: # neural decision tree forest (NDTF)
  trials: 0 # random-search trials on top of these settings
  class_weight: none # or balanced
  n_ensembles: 12 # trees
  min_depth: 4 # each tree's depth is drawn from min_depth
  max_depth: 5 # to max_depth, inclusive
  temperature: 0.5 # of the routing sigmoid
  node_sampling: 0.3 # share of nodes in the balance penalty
  lamda: 0.3 # the penalty's weight at the root, halved at each level
  penalty_factor: 1.0e-8 # scales the whole penalty
  interaction_width: 48 # outputs of the interaction layer; null keeps the input's width
  routing: auto # soft (every path) or hard (one path); auto is soft while n_ensembles x 2^max_depth <= 2048
  epochs: null # length of the cosine schedule; null adapts to the table's size
  batch_size: null # of the final fit; null adapts to the table's size
  learning_rate: 0.01 # AdamW's peak rate
  weight_decay: 0.05 # AdamW's decoupled decay
  smoothing: 0.02 # share of the latest steps whose weights are averaged
  knots: 8 # piecewise-linear segments for each number
  input_dropout: null # share of inputs hidden at each step; null is 0, and also tries 0.2 under 10,000 rows
  category_dropout: 0.1 # share of embedded categories shown as unknown, which trains that bucket
  focal_gamma: 0 # above 0, focal loss replaces log loss

forest: # random forest; trained only when the roster lists it
  trials: 0 # random-search trials on top of these settings
  class_weight: none # or balanced
  trees: 200 # how many are averaged
  leaves: 256 # most leaves in each
  min_rows_in_leaf: 5 # fewest rows in a leaf
  feature_fraction: 0.4 # share of columns tried at each split

calibration:
  method: auto # scale (Platt, or temperature for multiclass) or none; auto scales where it helps out of fold
  coverage: 0.9 # share of true values that a regression interval should hold

decision: # binary targets
  threshold: null # null maximises value if one is given below, and F1 otherwise
  value: # what each outcome is worth: a number, a column, or both as in "-0.6 * amount"
    true_positive: null
    false_positive: null
    false_negative: null
    true_negative: null
  capacity: null # largest share of rows that can be flagged

verdict:
  metric: auto # auto is value where given, and otherwise pr_auc, log_loss or rmse by task
  # With mae or wape, the models are also trained for absolute error.
  min_gain: 0.01 # relative gain over the baseline that a network must reach
  blend_min_gain: 0.03 # the same for the blend, which doubles the upkeep
  confidence: 0.95 # of each bound on a gain; the lower bounds hold for all challengers at once
  precision: 0.5 # at which recall is reported
  max_latency_us: null # a model slower than this on one row is ruled out
  max_size_mb: null # and so is a larger file

cost:
  core_hour_usd: 0.04 # the price behind the cost of a million predictions

compute:
  engine: local # or ray, with the cluster's address in RAY_ADDRESS
  workers: 2 # Ray Train workers that share one large fit
  shard_from_rows: 2000000 # on Ray, a fit of this many rows or more is data-parallel

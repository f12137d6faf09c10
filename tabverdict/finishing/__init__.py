"""From trained models to model files: calibration, thresholds, the blend and the anchors."""

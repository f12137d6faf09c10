"""From raw scores to answers: calibrator, threshold, conformal intervals and blend."""

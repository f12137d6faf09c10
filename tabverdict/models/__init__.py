"""Train, calibrate and export the models."""

"""The learner interface, the models and the reference models."""

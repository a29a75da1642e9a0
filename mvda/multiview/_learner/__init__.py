"""The self-tuning learner: kernel ridge experts on single views and on sets of views, fused."""

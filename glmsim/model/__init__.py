"""What models are made of, in any family: priors, channels and losses, as compiled formulas."""

"""What to visit next. The order is a pure function of the policy and the observations."""

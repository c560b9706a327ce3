"""A premium against its losses: loss ratios, tests of rating factors, and the proxy effect."""

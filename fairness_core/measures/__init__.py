"""What is measured in one period: gaps, ratios, bounds, drivers and segments."""

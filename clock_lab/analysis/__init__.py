"""Questions about an experiment: inspect, sweep, tune, margins and linearize."""

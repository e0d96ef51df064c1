"""What RViz and the browser view draw beside the model."""

"""`tune`: what it may change, what it tries the gains on, and how it searches."""

"""The offline loop. Plain functions, which the lab compiles."""

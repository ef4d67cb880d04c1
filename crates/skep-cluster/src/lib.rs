//! Runs a plan on workers.
